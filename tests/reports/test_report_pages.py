"""The pages of `run`, `benchmark` and `reproduce`, in a browser."""

import os
import shutil

import pytest
from helpers import cli
from playwright.sync_api import sync_playwright

import tonotope as tt
from tonotope.reports.page import format_change
from tonotope.reports.tables import Column, Table

TOO_WIDE = "[...document.querySelectorAll('html, table')].filter((part) => part.scrollWidth > part.clientWidth).length"
CELLS_OFF_SCREEN = """() => [...document.querySelectorAll("td, dd")]
  .filter((cell) => cell.getBoundingClientRect().right > innerWidth).map((cell) => cell.textContent)"""


def check_fits(page, name):
    """On a phone, a tablet and a laptop. SCREENSHOTS names a folder for a picture of each."""
    for width in (320, 375, 768, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
        assert (page.evaluate(TOO_WIDE), page.evaluate(CELLS_OFF_SCREEN)) == (0, []), width


@pytest.fixture(scope="module")
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--autoplay-policy=no-user-gesture-required"]
        )
        yield browser.new_page(viewport={"width": 1280, "height": 800})


@pytest.mark.browser
def test_run_names_its_stages_and_plays_one_sound_at_a_time(page, tmp_path):
    options = ["--map", "cis", "--denoiser", "wiener", "--input-gain-db", -3, "--codec", "dpcm-2"]
    summary = cli("run", *options, "-o", tmp_path, "--json").json
    assert [summary[key] for key in ("strategy", "map", "denoiser")] == ["cis", "cis", "wiener"]
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("dd").all_inner_texts()[1:] == ["cis, input_gain_db = -3.0", "wiener", "dpcm-2"]
    for player in page.locator("audio").all()[:2]:
        player.evaluate("(player) => player.play()")
    page.wait_for_function("[...document.querySelectorAll('audio')].map((player) => +player.paused).join('') == '101'")
    check_fits(page, "run")


@pytest.mark.browser
def test_run_of_two_ears_fits_a_phone(page, speech, tmp_path):
    tt.write_audio(tmp_path / "stereo.wav", tt.Audio.from_ears(speech.samples[:32000], speech.samples[:32000] / 2))
    cli("run", tmp_path / "stereo.wav", "--ears", "both", "--codec", "dpcm-2", "-o", tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    check_fits(page, "run-two-ears")


@pytest.mark.browser
@pytest.mark.slow
def test_benchmark_is_sorted_names_the_default_and_fits(page, corpus, tmp_path):
    long_name = "channel-vocoder-16-sine:envelope_hz=400:spacing=greenwood:low_hz=200:high_hz=6000:order=4"
    conditions = f"sq-dae-10,default,dpcm-3,wiener,{long_name}"
    command = ["benchmark", "--data", corpus, "--count", 3, "--conditions", conditions, "--workers", 1, "-o", tmp_path]
    summary = cli(*command, "--json").json
    page.goto((tmp_path / "report.html").as_uri())
    check_fits(page, "benchmark")
    names = page.locator("table").first.locator("td:first-child").all_inner_texts()
    by_merit = sorted(summary, key=lambda row: -row["delta"])
    assert [name.split()[0] for name in names] == [row["condition"] for row in by_merit]
    assert f"default ({tt.load_codec().for_packets(4).name})" in names
    explained = set(page.locator("dt").all_inner_texts())
    assert set(page.locator("table").first.locator("th").all_inner_texts()) - explained == {"condition"}

    tones = page.locator("h4:text('tones') + table [data-label='worst rise']").all_inner_texts()
    distances = [abs(float(text.split()[0]) - 1) for text in tones]
    assert distances == pytest.approx(sorted(distances), abs=0.011) and distances[-1] > distances[0] + 0.3


@pytest.mark.browser
@pytest.mark.slow
def test_a_loss_is_never_marked_best(page, corpus, tmp_path):
    conditions = ["--conditions", "channel-vocoder-1-sine,channel-vocoder-2-sine", "--map", "research", "--map", "cis"]
    command = ["benchmark", "--data", corpus, "--count", 2, *conditions, "--workers", 1, "-o", tmp_path, "--json"]
    assert all(row["delta"] < 0 for row in cli(*command).json if row["condition"] != "uncoded")
    page.goto((tmp_path / "report.html").as_uri())
    check_fits(page, "benchmark-two-maps")
    by_map, scores = page.locator("table").first, page.locator("h3:has-text('Changes from') ~ table").first
    for table in (by_map, scores):
        first_row = table.locator("tr").nth(1)
        assert first_row.inner_text().split()[:3] == ["uncoded", "baseline", "0.000"]
        assert first_row.locator("td").nth(1).locator("mark").count() == 1
        assert not [text for text in table.locator("mark").all_inner_texts() if text.startswith("-")]


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.parametrize("paper", ["hinrichs", "tochetto"])
def test_a_papers_report_fits(page, tmp_path, monkeypatch, paper):
    monkeypatch.delenv("TONOTOPE_DATA", raising=False)
    monkeypatch.setattr("tonotope.reproduce.tochetto.listener.LISTENER_COUNT", 1)
    monkeypatch.setattr("tonotope.cli.reproduce._QUICK_SCENE_COUNT", 3)
    cli("reproduce", paper, "--quick", "-o", tmp_path, *["--workers", 1] * (paper == "hinrichs"))
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach((part) => { part.open = true; })")
    check_fits(page, paper)


def test_a_change_keeps_its_sign_when_it_rounds_to_zero():
    assert [format_change(value) for value in (-0.00046, 0.00046, 0.0, -0.0, -0.25, None)] == [
        "-0.000", "+0.000", "0.000", "0.000", "-0.250", "n/a",
    ]  # fmt: skip
    assert format_change(-0.0004, ".1%") == "-0.0"


def test_the_best_is_marked_and_empty_columns_are_left_out():
    columns = [Column("a", "a", better="lower"), Column("b", "b", better="nearer 1"), Column("c", "c", better="higher")]
    rows = [{"a": 0.4, "b": 1.3}, {"a": 0.2, "b": 0.8}, {"a": 0.3, "b": 1.1}, {"a": 0.2001}]
    marks = [[cell.is_best for cell in row] for row in Table(columns, rows).rows]
    assert marks == [[False, False], [True, False], [False, True], [True, False]]
