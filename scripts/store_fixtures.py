"""Add stored files for new codecs and models to tests/data/stored. Existing ones are never touched."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import tonotope as tt
from tonotope.cli.run import SAMPLE
from tonotope.codecs.registry import codec_names
from tonotope.listening.database import SCHEMA_VERSION
from tonotope.listening.kinds import KINDS
from tonotope.listening.machine import simulate
from tonotope.listening.starter import start_experiment
from tonotope.models.shipped import shipped_model, shipped_names

STORED = Path(__file__).parents[1] / "tests" / "data" / "stored"
# Frames a second and frames in a packet, for the modes of two to four knots and for held frames
FIXED_LINKS = ((900, 2), (720, 3), (900, 4), (1800, 1))


def store_makers(samples: np.ndarray) -> None:
    """A chain, a pattern and a pulse train of each of the other makers' strategies."""
    if not (sound := STORED / "makers-sound.npy").exists():
        np.save(sound, samples)
    audio = tt.Audio(np.load(sound))
    for preset in ("specres", "hdcis", "fs4"):
        if not (path := STORED / f"chain-3-{preset}.json").exists():
            (chain := tt.Chain(map=tt.load_map(preset))).save(path)
            chain.stimulate(audio)[0].save(STORED / f"pattern-3-{preset}.npz")
            chain.pulses(audio).save(STORED / f"train-3-{preset}.npz")


def main() -> None:
    STORED.mkdir(exist_ok=True)
    samples = tt.read_audio(SAMPLE).samples[1600:9600]
    pattern = tt.ACE().process(tt.Audio(samples + 0.01 * np.random.default_rng(0).standard_normal(len(samples))))
    for codec in map(tt.load_codec, codec_names()):
        if not (STORED / f"{codec.name}.tnt").exists():
            (STORED / f"{codec.name}.tnt").write_bytes(data := codec.encode(pattern))
            codec.decode(data).save(STORED / f"{codec.name}.npz")
    for rate_hz, packet_frames in FIXED_LINKS:
        if not (path := STORED / f"fixed-12-{rate_hz}hz-packets-of-{packet_frames}.tnt").exists():
            codec = tt.load_codec("fixed-12").for_packets(packet_frames)
            path.write_bytes(data := codec.encode(tt.ACE(rate_hz=rate_hz).process(tt.Audio(samples[:4000]))))
            codec.decode(data).save(path.with_suffix(".npz"))
    hashes = STORED / "hashes.json"
    known = json.loads(hashes.read_text()) if hashes.exists() else {}
    hashes.write_text(json.dumps({name: shipped_model(name).hash for name in shipped_names()} | known, indent=1) + "\n")
    if not (STORED / "chain.json").exists():
        tt.Chain(codec="default").save(STORED / "chain.json")
    store_makers(samples[-1600:])
    for test in KINDS:
        if not (path := STORED / f"answers-{SCHEMA_VERSION}-{test}.sqlite").exists():
            with tempfile.TemporaryDirectory() as folder:
                shutil.copy(simulate(start_experiment(Path(folder), short=True, test=test), 1).path, path)


if __name__ == "__main__":
    main()
