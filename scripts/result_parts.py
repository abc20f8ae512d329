"""The measurements behind docs/results.md, in parts. Each gives rows by condition, or a script's Markdown."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import listener_results
import numpy as np
from robustness import link_figures
from scipy import stats

import tonotope as tt
from tonotope.benchmark.audio_codecs import find_audio_codec
from tonotope.benchmark.ledger import Ledger, open_ledger
from tonotope.benchmark.plan import plan_conditions
from tonotope.benchmark.runner import Benchmark
from tonotope.benchmark.sounds import OtherSound, find_sounds
from tonotope.benchmark.summary import by_snr, summarise
from tonotope.benchmark.transparency import OPUS, WORDS_FROM_SNR_DB, Check, Material, check_transparency, is_transparent
from tonotope.codecs.fixed.link_costs import frames_in_4_ms
from tonotope.codecs.interface import BaseCodec
from tonotope.codecs.registry import codec_names
from tonotope.plumbing.tasks import Cluster
from tonotope.recogniser.judge import Words
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.scene import Scene, read_scenes, render, with_transcripts

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "scripts" / "results"
MAPS = ("research", "clinical")
# These get every check of transparency. The others are measured until they fail one.
_MAIN_CODECS = ("fixed-", "relay-", "stream-", "dpcm-", "vq-dae-15", "paper-vq-dae-15")
_BASELINES = (OPUS, "opus-7.5ms-16", "lc3-24")
# The recogniser is slow and the listeners' maps are many, so these get every third scene.
_WORDS_EVERY = _LISTENERS_EVERY = 3
_WITHOUT_WORDS = ("stream-4", "fixed-15", "fixed-20", "fixed-24")


@dataclass(frozen=True)
class Job:
    corpus: Path
    cache: Path
    workers: int | None
    only: Sequence[str]  # the conditions or the maps to measure again, or none for all

    def scenes(self, name: str) -> list[Scene]:
        return with_transcripts(read_scenes(ROOT / "scene-lists" / f"{name}-scenes.csv"), self.corpus)

    def chosen(self, names: Iterable[str], map_name: str = "research") -> list[str]:
        """Those that are asked for and suit the map."""
        suited = _suited(map_name)
        return [name for name in names if name in suited and (not self.only or name in self.only)]

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        with Cluster(self.workers) as cluster, open_ledger(self.corpus, self.cache, cluster) as ledger:
            yield ledger


def stored(part: str) -> dict:
    path = STORED / f"{part}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def is_main(name: str) -> bool:
    return name.startswith(_MAIN_CODECS)


def checks_of(row: dict) -> dict[str, Check]:
    return {name: Check(**fields) for name, fields in row["checks"].items()}


def on_scenes(map_name: str, job: Job) -> dict:
    """All codecs on the test scenes, with the checks of transparency that need no recogniser."""
    names, scenes = job.chosen(_suited(map_name), map_name), job.scenes("test")
    codecs, material = [name for name in names if name in codec_names()], _material(job)
    with job.ledger() as ledger:
        rows = _summary(_benchmark(ledger, names, map_name, scenes))
        checks = check_transparency(
            codecs, tt.load_map(map_name), material, ledger, None, list(filter(is_main, codecs))
        )
    for name, own in checks.items():
        rows[name]["weights_hash"] = tt.load_codec(name).weights_hash
        rows[name]["checks"] = _as_stored(own)
    return rows


def words(map_name: str, job: Job) -> dict:
    """The main codecs, the baselines, and any other codec that has failed no check so far."""
    measured = stored(map_name)
    hopeful = [name for name, row in measured.items() if "checks" in row and is_transparent(checks_of(row)) is None]
    main = [name for name in codec_names() if is_main(name) and name not in _WITHOUT_WORDS]
    names = job.chosen(dict.fromkeys([*main, *hopeful, *_BASELINES]), map_name)
    return _heard(job, names, map_name, _WORDS_EVERY)


def _heard(job: Job, names: list[str], map_name: str, every_nth: int) -> dict:
    scenes = [scene for scene in job.scenes("test")[::every_nth] if scene.snr_db >= WORDS_FROM_SNR_DB]
    with job.ledger() as ledger:
        rows = _summary(_benchmark(ledger, names, map_name, scenes, tt.Recogniser()))
    kept = ("scenes", "word", "surprisal")
    return {name: {key: value for key, value in row.items() if key.startswith(kept)} for name, row in rows.items()}


def all_maps(job: Job | None = None) -> dict[str, tt.Map]:
    """The two presets and the made-up listeners' maps, or those of them that the job asks for."""
    maps = {name: tt.load_map(name) for name in MAPS}
    maps |= {path.stem: tt.load_map(path) for path in sorted((ROOT / "scene-lists" / "maps").glob("*.toml"))}
    return {name: map for name, map in maps.items() if not (job and job.only) or name in job.only}


def _default_links(map: tt.Map) -> dict[int, BaseCodec]:
    """The default codec in packets of about 4 ms, and frame by frame."""
    return {size: tt.load_codec().for_map(map).for_packets(size) for size in (frames_in_4_ms(map), 1)}


def _scenes_for(map_name: str, job: Job) -> list[Scene]:
    return job.scenes("test")[:: 1 if map_name in MAPS else _LISTENERS_EVERY]


def defaults(job: Job) -> dict:
    """Every check of transparency but the recogniser's, for each map's default codec."""
    rows = {}
    with job.ledger() as ledger:
        for map_name, map in all_maps(job).items():
            material = replace(_material(job), scenes=_scenes_for(map_name, job))
            codecs = {
                f"{codec.name}:packet_frames={size}": (size, codec) for size, codec in _default_links(map).items()
            }
            checks = check_transparency(list(codecs), map, material, ledger, None, codecs)
            rows[map_name] = {
                str(size): {
                    "codec": codec.name,
                    "bitrate_kbps": codec.bit_count(0, 12 * size) / (12 * size) * map.frame_rate_hz / 1000,
                    "checks": _as_stored(checks[name]),
                }
                for name, (size, codec) in codecs.items()
            }
    return rows


def default_words(job: Job) -> dict:
    """The rise in surprisal of each map's default codec, by the frames in a packet, and that of Opus."""
    rows, opus, recogniser = {}, find_audio_codec(OPUS), tt.Recogniser()
    for map_name, map in all_maps(job).items():
        scenes = [scene for scene in _scenes_for(map_name, job) if scene.snr_db >= WORDS_FROM_SNR_DB]
        sounds, texts = [render(scene, job.corpus).noisy for scene in scenes], [scene.transcript for scene in scenes]
        uncoded = [tt.ACE(map).process(sound) for sound in sounds]
        conditions = {"uncoded": uncoded, OPUS: [tt.ACE(map).process(opus.round_trip(sound)[0]) for sound in sounds]}
        for size, codec in _default_links(map).items():
            conditions[str(size)] = [codec.decode(codec.encode(pattern)) for pattern in uncoded]
        # Transcripts would take as long again, and no bound needs them.
        heard = {
            name: recogniser.judge(zip(patterns, texts, strict=True), transcribe=False, cache=job.cache)
            for name, patterns in conditions.items()
        }
        plain = heard.pop("uncoded")
        rows[map_name] = {name: _surprisal_rise(words, plain) for name, words in heard.items()}
    return rows


def _surprisal_rise(heard: Sequence[Words], plain: Sequence[Words]) -> dict[str, float]:
    """In nats a word, with its 95% interval over the scenes."""
    changes = np.array(
        [a.measures()["surprisal"] - b.measures()["surprisal"] for a, b in zip(heard, plain, strict=True)]
    )
    counts = np.array([words.word_count for words in plain])
    shares, count = counts / counts.sum(), len(counts)
    mean = float(shares @ changes)
    error = np.sqrt(count / (count - 1) * np.sum((shares * (changes - mean)) ** 2))
    margin = float(stats.t.ppf(0.975, count - 1) * error)
    return {
        "scenes": count,
        "surprisal_delta": mean,
        "surprisal_delta_low": mean - margin,
        "surprisal_delta_high": mean + margin,
    }


def links(job: Job) -> dict:
    rows = {}
    for map_name, map in all_maps(job).items():
        size, codec = next(iter(_default_links(map).items()))
        mixtures = [render(scene, job.corpus) for scene in _scenes_for(map_name, job)]
        rows[map_name] = {"codec": codec.name} | link_figures(codec, size, mixtures)
    return rows


def _material(job: Job) -> Material:
    utterances = open_corpus(job.corpus).utterances("test")
    return Material(
        job.scenes("test"),
        [OtherSound("dry speech", utterance.path.name, utterance.path) for utterance in utterances],
        find_sounds(job.corpus / "extra" / kind / "test" for kind in ("alerts", "events", "music")),
        _WORDS_EVERY,
    )


def _as_stored(checks: dict[str, Check]) -> dict:
    return {
        key: {field: value for field, value in check._asdict().items() if value is None or abs(value) < 1e9}
        for key, check in checks.items()
    }


def babble(job: Job) -> dict:
    with job.ledger() as ledger:
        entries = by_snr(_benchmark(ledger, ["cis", "cise", "cisf"], "research", job.scenes("babble")).results[0])
    return {entry["condition"]: [e for e in entries if e["condition"] == entry["condition"]] for entry in entries}


def _script(name: str, *arguments: object, also_accepted: Iterable[int] = ()) -> dict:
    command = [sys.executable, ROOT / "scripts" / name, *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode not in (0, *also_accepted):
        sys.exit(f"{name} failed:\n{result.stdout}")
    return {"markdown": result.stdout.strip()}


def speed(_: Job) -> dict:
    """The page shows a figure that falls short, too."""
    # Imported here, because only this part needs the peers that the script loads.
    from benchmark_speed import FELL_SHORT_STATUS

    return _script("benchmark_speed.py", also_accepted=[FELL_SHORT_STATUS])


@functools.cache
def _suited(map_name: str) -> list[str]:
    (plan,) = plan_conditions(["codecs", "audio"], {map_name: tt.load_map(map_name)})
    # On the other maps, the audio codecs that the page sets beside ours are enough.
    names = [condition.name for condition in plan.conditions[1:]]
    return [name for name in names if map_name == MAPS[0] or name in codec_names() or name in _BASELINES]


def _benchmark(
    ledger: Ledger, names: list[str], map_name: str, scenes: list[Scene], recogniser: tt.Recogniser | None = None
) -> Benchmark:
    plans = plan_conditions(["uncoded", *names], {map_name: tt.load_map(map_name)})
    measured = Benchmark(ledger, plans, scenes, recogniser=recogniser)
    if measured.failures or any(condition.missing for condition in plans[0].conditions):
        sys.exit("the results would be incomplete")
    return measured


def _summary(measured: Benchmark) -> dict:
    return {row["condition"]: row for row in summarise(measured, measured.results[0])}


PARTS: dict[str, Callable[[Job], dict]] = {
    **{name: functools.partial(on_scenes, name) for name in MAPS},
    **{f"words-{name}": functools.partial(words, name) for name in MAPS},
    "defaults": defaults,
    "default-words": default_words,
    "links": links,
    "babble": babble,
    "makers": lambda job: _script("strategy_results.py", job.corpus),
    "denoiser": lambda job: _script("denoiser_results.py", job.corpus, "--words-cache", job.cache),
    "microphones": lambda job: _script("microphone_results.py", job.corpus, "--words-cache", job.cache),
    "listener": lambda job: listener_results.markdown(
        listener_results.Measures(job.corpus, list(listener_results.LANGUAGES), None)
    ),
    "nerve": lambda _: _script("benchmark_nerve.py"),
    "speed": speed,
    "startup": lambda _: _script("benchmark_startup.py"),
    "jobs": lambda job: _script("benchmark_jobs.py", job.corpus / "speech" / "dev"),
    "long": lambda _: _script("benchmark_long.py"),
    "scale": lambda job: _script("benchmark_scale.py", job.corpus),
}
