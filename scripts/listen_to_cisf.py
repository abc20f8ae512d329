"""The machine listener's scores with CIS, CISE and CISF on real recordings, for docs/papers.md.

Usage: listen_to_cisf.py CORPUS FOLDER. Each set of recordings gets an experiment there, and a network of its own.
"""

import json
import sys
from pathlib import Path

from tonotope.listening.analysis.scores import cells_by_block
from tonotope.listening.experiment import Experiment
from tonotope.listening.machine import simulate
from tonotope.listening.training_tokens import training_tokens
from tonotope.maps import load_map
from tonotope.training.train import train_cisf_on_tokens

LISTENERS = 17
# The folders in closed_set/ to test and to train on. With no second one, each label's last recording is for training.
SETS = {
    "vowels": ("vowels/klettres_es", None),
    "digits": ("digits/jackson", None),
    "consonants": ("vcv/schachtenhaufen", "vcv/isotalo"),
}
CONDITIONS = [
    {"name": "CIS", "strategy": "cis"},
    {"name": "CISE", "strategy": "cise"},
    {"name": "CISF, own", "strategy": "cisf", "denoise": "network/cisf.safetensors"},
    {"name": "CISF, shipped", "strategy": "cisf", "denoise": "cisf-2"},
]


def write_experiment(corpus: Path, folder: Path, test: str, training: str | None) -> None:
    places = [corpus / "closed_set" / name for name in (test, training) if name]
    labels = set.intersection(*({path.stem.split("_")[0] for path in place.iterdir()} for place in places))
    block = dict(zip(("recordings", "training_recordings"), map(str, places), strict=False))
    tables = [
        ("[noise]", {"file": str(corpus / "noise/test/babble.flac"), "snrs_db": [0, 5, 10]}),
        ("[[blocks]]", {"name": folder.name, "labels": sorted(labels)} | block),
        *(("[[conditions]]", condition | {"vocoder": "asci"}) for condition in CONDITIONS),
    ]
    lines = [line for head, keys in tables for line in (head, *(f"{k} = {json.dumps(v)}" for k, v in keys.items()))]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "experiment.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main(corpus: Path, output: Path) -> None:
    for name, (test, training) in SETS.items():
        write_experiment(corpus, folder := output / name, test, training)
        train_cisf_on_tokens({"files": 60}, training_tokens(folder), load_map(None, "cisf"), folder / "network")
        for cell in cells_by_block(simulate(Experiment(folder), LISTENERS).study())[name]:
            mean, low, high = cell.mean()
            print(f"{name}\t{cell.condition}\t{cell.snr_db:g} dB\t{mean:.1f} [{low:.1f}, {high:.1f}]", flush=True)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
