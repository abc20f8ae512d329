"""How long `tonotope run` takes on the sample, against importing the libraries that it stands on. Prints Markdown.

python scripts/benchmark_startup.py
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tonotope

IMPORTS = "import numba, scipy.signal, matplotlib.pyplot"
ALLOWED = {"first use, which compiles": 8, "afterwards": 2}
ROUNDS = 5


def processor_seconds(*arguments: object, **options: object) -> float:
    """Of a new Python process. Unlike the time on the clock, it hardly depends on what else is running."""
    before = os.times()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, **options)
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return spent or after.elapsed - before.elapsed  # Windows doesn't count its children's.


def main() -> None:
    compileall.compile_dir(Path(tonotope.__file__).parent, quiet=2)  # as pip does when it installs
    imports_s, runs_s = [], []
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        for turn in range(1 + ROUNDS):
            imports_s.append(processor_seconds("-c", IMPORTS))
            runs_s.append(processor_seconds("-m", "tonotope", "run", "-o", f"{folder}/{turn}", env=environment))
    baseline_s, too_slow = statistics.median(imports_s), False
    print("| `tonotope run` | processor s | importing Numba, `scipy.signal` and pyplot | times as long | allowed |")
    print("|---|--:|--:|--:|--:|")
    for (job, allowed), run_s in zip(ALLOWED.items(), (runs_s[0], statistics.median(runs_s[1:])), strict=True):
        print(f"| {job} | {run_s:.1f} | {baseline_s:.2f} | {run_s / baseline_s:.1f} | {allowed} |")
        too_slow |= run_s / baseline_s > allowed
    sys.exit("starting is slower than allowed" if too_slow else 0)


if __name__ == "__main__":
    main()
