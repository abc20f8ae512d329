import os
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

WITHOUT_EXTRAS = """
import sys
from importlib.machinery import PathFinder
extras = {"jax", "optax", "smac", "distributed", "soundfile", "lc3", "torch"}
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in extras else find_spec(name, *rest)
import tonotope.cli
assert "unpacked" in tonotope.cli.__file__
tonotope.cli.main()
"""


@pytest.mark.slow
def test_the_wheel_is_small_and_runs_without_the_extras(tmp_path, corpus):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert sum(entry.file_size for entry in wheel.infolist()) < 25e6
        wheel.extractall(tmp_path / "unpacked")

    def tonotope(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")}
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert "kbit/s" in tonotope("run", "-o", "out").stdout
    assert "trials" in tonotope("listen", "init", "test").stdout
    assert '".[train]"' in tonotope("train", "--data", corpus, "-o", "model").stderr
