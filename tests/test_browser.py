"""The listening test in a real Chromium. Set SCREENSHOTS to a folder to keep a picture of each screen."""

import os
import re
import shutil
import subprocess

import pytest
from helpers import TONOTOPE, cli
from playwright.sync_api import expect, sync_playwright

from tonotope.listening.database import Database

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1100, "height": 700})
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert not errors


@pytest.fixture
def start_server(tmp_path):
    processes = []

    def start(port=0):
        processes.append(
            subprocess.Popen(
                [*TONOTOPE, "listen", "serve", tmp_path, "--port", str(port)], stderr=subprocess.PIPE, text=True
            )
        )
        return processes[-1], int(re.search(r"127.0.0.1:(\d+)", processes[-1].stderr.readline())[1])

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_the_whole_flow_by_keyboard_and_mouse(page, start_server, tmp_path):
    cli("listen", "init", tmp_path, "--short")
    design = (tmp_path / "experiment.toml").read_text()
    design = design[: design.rindex("[[conditions]]")].replace("lead_in_s = 1.0", "lead_in_s = 0.1")
    design = design.replace("sitting_min = 50", "sitting_min = 2.5").replace(
        "break_every_min = 8", "break_every_min = 0.2"
    )
    (tmp_path / "experiment.toml").write_text(design)
    server, port = start_server()
    given, screens, code = [], set(), "<b>李"

    def stored():
        return [(row["participant"], row["response"]) for row in Database(tmp_path / "answers.sqlite").study().answers]

    def note(screen):
        if screen not in screens and (folder := os.environ.get("SCREENSHOTS")):
            page.screenshot(path=f"{folder}/{len(screens):02d}-{screen}.png")
        screens.add(screen)

    def press(button, by_mouse):
        if by_mouse:
            return page.click(button)
        expect(page.locator(button)).to_be_focused()
        return page.keyboard.press("Enter")

    def go_to_the_next_answer(by_mouse):
        ready = "#volume:visible, #message:visible, #finished:visible, #choices [aria-disabled=false]:visible"
        while True:
            page.locator(ready).first.wait_for()
            if page.is_visible("#volume"):
                note("volume")
                press("#play-noise", by_mouse)
                page.keyboard.press("Tab")
                press("#volume-set", by_mouse)
                expect(page.locator("#volume")).to_be_hidden()
            elif page.is_visible("#message"):
                note(page.inner_text("#message-heading").split()[0].strip(":").lower())
                press("#go-on", by_mouse)
            else:
                return not page.is_visible("#finished")

    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator("#code")).to_be_focused()
    note("sign-in")
    page.keyboard.type(code)
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_have_text(f"Participant {code}")
    while go_to_the_next_answer(by_mouse := len(given) >= 7):
        assert stored() == given, "every answer is on disk before the next trial"
        note("consonants" if by_mouse else "vowels")
        button = page.locator("#choices button").nth(len(given) % 3)
        given.append((code, button.locator("bdi").inner_text()))
        if len(given) == 9:
            server.kill()
            server.wait()
        if by_mouse:
            button.dblclick()
        else:
            page.keyboard.press(button.get_attribute("aria-keyshortcuts"))
        if len(given) == 1:
            page.wait_for_selector("#choices .right")
            note("feedback")
            page.keyboard.press("Escape")
        if len(given) == 2:
            page.wait_for_selector("#choices .right")
            page.reload()
        if len(given) == 9:
            expect(page.locator("#problem")).to_contain_text("Nothing is lost")
            note("server-away")
            start_server(port)
    note("finished")
    assert stored() == given and len(given) == 14
    assert {"practice", "test", "take", "sitting"} <= screens


def test_the_run_report_shows_and_plays(page, tmp_path):
    cli("run", "-o", tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_function("[...document.querySelectorAll('audio')].every(audio => audio.duration > 3)")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1300, 1300]
