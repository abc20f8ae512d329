"""Check the bounds of a safe link on all ten maps, for every family of codecs that accepts losses.

    python scripts/link_safety.py CORPUS [--seed 0]

Prints each codec's worst figures, and fails if one is out of bounds. It takes about six minutes on one core.
"""

import argparse
import itertools
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tonotope as tt
from tonotope.codecs.interface import BaseCodec

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests" / "support"))
from link_bounds import MOST_LEVEL_RATIO, frames_stimulated_in_silence, synthetic_sound, trial  # noqa: E402

SOUND_S, SILENCE_S = 3, 600
SYNTHETIC = {"tone": 6, "chord": 2, "vowel": 2, "alert": 2}
RECORDED = {"speech": "speech/dev", "recorded alert": "extra/alerts/train", "music": "extra/music/train"}
ONE_MAP_CODECS = ["stream-4", "stream-6", "vq-dae-15", "sq-dae-25"]


def codecs(rng: np.random.Generator) -> Iterator[tuple[str, BaseCodec]]:
    """Each map's default, one more `fixed-K` and one `relay-K`, and the codecs that are for the research map alone."""
    maps = {"research": tt.Map(level="none"), "clinical": tt.load_map("clinical")}
    maps |= {path.stem: tt.load_map(path) for path in sorted((ROOT / "scene-lists" / "maps").glob("*.toml"))}
    for map_name, map in maps.items():
        for name in [
            "default",
            f"fixed-{rng.choice([8, 12, 24])}",
            f"relay-{rng.choice([5, 8, 20, 24])}",
            *ONE_MAP_CODECS * (map_name == "research"),
        ]:
            yield map_name, tt.load_codec(name).for_map(map)


def sounds(corpus: Path, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    for kind, count in SYNTHETIC.items():
        for _ in range(count):
            yield kind, synthetic_sound(kind, rng, SOUND_S)
    for kind, folder in RECORDED.items():
        paths = sorted(path for path in (corpus / folder).rglob("*") if path.suffix in (".flac", ".ogg"))
        samples = tt.read_audio(paths[rng.integers(len(paths))]).samples
        start = rng.integers(max(len(samples) - 16000 * SOUND_S, 1))
        yield kind, np.resize(samples[start:], 16000 * SOUND_S) * 10 ** rng.uniform(-1.5, 0)


def stimulated_in_long_silence(codec: BaseCodec, link: tt.Link) -> int:
    pattern = tt.ACE(codec.map).process(tt.Audio(np.zeros(16000 * SILENCE_S, np.float32)))
    packets = codec.for_packets(link.packet_frames)
    received = packets.decode(packets.encode(pattern), link).magnitudes
    return frames_stimulated_in_silence(received, pattern.magnitudes, pattern.frame_rate_hz)


def sounds_are_safe(named_codecs: list[tuple[str, BaseCodec]], corpus: Path, rng: np.random.Generator) -> bool:
    are_safe = True
    for map_name, codec in named_codecs:
        found = []
        for kind, samples in sounds(corpus, rng):
            pattern = tt.ACE(codec.map).process(tt.Audio(np.pad(samples, (0, 3200))))
            found += [(ratio, stray, f"{kind}, {way}") for way, (ratio, stray) in trial(codec, pattern, rng).items()]
        (ratio, _, case), stray = max(found), sum(stray for _, stray, _ in found)
        print(f"{codec.name} on {map_name}: level ratio {ratio:.3f} ({case}), {stray} frames in silence", flush=True)
        are_safe &= ratio <= MOST_LEVEL_RATIO and stray == 0
    return are_safe


def silence_is_safe(named_codecs: list[tuple[str, BaseCodec]], rng: np.random.Generator) -> bool:
    """With the first codec of each family on each map."""
    chosen = {(map_name, codec.name.partition("-")[0]): codec for map_name, codec in reversed(named_codecs)}
    is_safe = True
    for ((map_name, _), codec), rate in zip(reversed(chosen.items()), itertools.cycle([0.1, 0.03, 0.1, 0.05])):
        stray = stimulated_in_long_silence(codec, tt.Link(bit_error_rate=rate, seed=rng.integers(1 << 30)))
        print(f"{codec.name} on {map_name}: {stray} frames in ten minutes at a bit error rate of {rate}", flush=True)
        is_safe &= stray == 0
    return is_safe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # Decoders of bare codewords warn of every loss.
    logging.disable(logging.WARNING)
    named_codecs = list(codecs(rng := np.random.default_rng(arguments.seed)))
    results = sounds_are_safe(named_codecs, arguments.corpus, rng), silence_is_safe(named_codecs, rng)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
