"""Runs the examples of the README and the manual, page by page, on the tiny corpus."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, is_installed

import tonotope as tt

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"((?:[^\n]+\n)*)\n?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {"torch": "torch", "words": "transformers"}
# Long jobs run at a small size.
SHRINK = """
tonotope() {
  case "$1 $2" in
    "train fixed"*) small="--steps 1 --set mixtures=1 --set links=2" ;;
    "train denoiser" | "train two-ear-denoiser") small="--steps 1 --set mixtures=2" ;;
    "train cisf") small="--files 2 --epochs 1" ;;
    train*) small="--files 2 --epochs 1 --steps 1 --set vstoi_steps=0" ;;
    search*) small="--trials 2 --epochs 1 --steps 1 --workers 1" ;;
    benchmark*) small="--count 2 --workers 1" ;;
    *) small="" ;;
  esac
  command tonotope "$@" $small
}
python() {
  case "$1" in
    examples/*) command python "$@" --steps 2 ;;
    *) command python "$@" ;;
  esac
}
"""


def examples(page):
    """A comment above a block can say that it is not run, or only with an extra."""
    missing = [f"<!-- extra: {extra} -->" for extra, module in EXTRAS.items() if not is_installed(module)]
    return [
        (introduction, language, code)
        for introduction, language, code in BLOCK.findall(page.read_text())
        if language != "text" and not any(mark in introduction for mark in ["<!-- not run:", *missing])
    ]


@pytest.fixture(scope="module")
def transcribed_corpus(corpus, tmp_path_factory):
    root = shutil.copytree(corpus, tmp_path_factory.mktemp("transcribed") / "corpus")
    header, *rows = (root / "speech" / "manifest.csv").read_text().splitlines()
    (root / "speech" / "manifest.csv").write_text(
        "\n".join([f"{header},transcript", *(f"{r},a few words" for r in rows)])
    )
    return root


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, tmp_path, transcribed_corpus, speech):
    # The tutorial promises to work in an empty folder, with no corpus.
    is_tutorial = page.name == "tutorial.md"
    if not is_tutorial:
        tt.write_audio(tmp_path / "speech.wav", speech)
        for folder in ("examples", "scene-lists"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
    programs = {"sh": "", "python": ""}
    for introduction, language, code in examples(page):
        if saved := re.search(r"Save this as `(.+?)`", introduction):
            (tmp_path / saved[1]).write_text(code)
        else:
            programs[language] += code
    for tool in ("sox", "ffmpeg"):
        if (
            re.search(rf"^{tool} ", programs["sh"], re.MULTILINE)
            and not shutil.which(tool)
            and not os.environ.get("CI")
        ):
            pytest.skip(f"needs {tool}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "TONOTOPE_DATA": str(transcribed_corpus)}
    if is_tutorial:
        del environment["TONOTOPE_DATA"]
    for command in (
        ["bash", "-eo", "pipefail", "-c", SHRINK + programs["sh"]],
        [sys.executable, "-c", programs["python"]],
    ):
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\((\S+\.md)\)", (ROOT / "docs" / "index.md").read_text()))
    assert listed == {page.name for page in PAGES} - {"README.md", "index.md"}
