"""The measurements behind docs/results.md, in parts. Each gives rows by condition, or a script's Markdown."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import listener_results
from robustness import link_figures

import tonotope as tt
from tonotope.benchmark.ledger import Ledger, open_ledger
from tonotope.benchmark.plan import plan_conditions
from tonotope.benchmark.runner import Benchmark
from tonotope.benchmark.sounds import OtherSound, find_sounds
from tonotope.benchmark.summary import by_snr, summarise
from tonotope.benchmark.transparency import OPUS, WORDS_FROM_SNR_DB, Check, Material, check_transparency, is_transparent
from tonotope.codecs.registry import codec_names
from tonotope.plumbing.tasks import Cluster
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.scene import Scene, read_scenes, render, with_transcripts

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "scripts" / "results"
MAPS = ("research", "clinical")
# These get every check of transparency. The others are measured until they fail one.
_MAIN_CODECS = ("relay-", "stream-", "dpcm-", "vq-dae-15", "paper-vq-dae-15")
_BASELINES = (OPUS, "opus-7.5ms-16", "lc3-24")
# The share of the scenes that a link is tried on, for each of the many listeners' maps
_LINKS_EVERY = 5
# The recogniser is slow, so it hears all scenes only where they decide a preset's default codec.
_WORDS_EVERY = 3
_WITHOUT_WORDS = ("stream-4",)


@dataclass(frozen=True)
class Job:
    corpus: Path
    cache: Path
    workers: int | None
    only: Sequence[str]  # the conditions to measure again, or none for all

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


def all_words(job: Job) -> dict:
    return {name: _heard(job, [*_default_and_cheaper(tt.load_map(name)), OPUS], name, 1) for name in MAPS}


def _default_and_cheaper(map: tt.Map) -> list[str]:
    rates = [name for name in codec_names() if name.startswith("relay-")]
    place = rates.index(tt.load_codec().for_map(map).name)
    return rates[place - 1 : place + 1]


def _heard(job: Job, names: list[str], map_name: str, every_nth: int) -> dict:
    scenes = [scene for scene in job.scenes("test")[::every_nth] if scene.snr_db >= WORDS_FROM_SNR_DB]
    with job.ledger() as ledger:
        rows = _summary(_benchmark(ledger, names, map_name, scenes, tt.Recogniser()))
    kept = ("scenes", "word", "surprisal")
    return {name: {key: value for key, value in row.items() if key.startswith(kept)} for name, row in rows.items()}


def links(job: Job) -> dict:
    """Each map's default codec, and the best of the codecs for one map."""
    mixtures = [render(scene, job.corpus) for scene in job.scenes("test")]
    figures = {"research, `stream-6`": link_figures(tt.load_codec("stream-6"), mixtures)}
    for name, map in ({name: tt.load_map(name) for name in MAPS} | listeners_maps()).items():
        codec = tt.load_codec().for_map(map)
        figures[f"{name}, `{codec.name}`"] = link_figures(codec, mixtures if name in MAPS else mixtures[::_LINKS_EVERY])
    return figures


def listeners_maps() -> dict[str, tt.Map]:
    return {path.stem: tt.load_map(path) for path in sorted((ROOT / "scene-lists" / "maps").glob("*.toml"))}


def listeners(job: Job) -> dict:
    """Every check on each listener's map, at the two rates that such maps get by default."""
    rows, names, material = {}, ["relay-12", "relay-16"], _material(job)
    with job.ledger() as ledger:
        for map_name, map in listeners_maps().items():
            for name, checks in check_transparency(names, map, material, ledger, tt.Recogniser(), names).items():
                rate_kbps = tt.load_codec(name).for_map(map).bit_count(0, 600) / 600 * map.frame_rate_hz / 1000
                rows[f"{map_name}, `{name}`"] = {"bitrate_kbps": rate_kbps, "checks": _as_stored(checks)}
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


def _script(name: str, *arguments: object) -> dict:
    command = [sys.executable, ROOT / "scripts" / name, *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"{name} failed:\n{result.stdout}")
    return {"markdown": result.stdout.strip()}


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
    "all-words": all_words,
    "listeners": listeners,
    "links": links,
    "babble": babble,
    "makers": lambda job: _script("strategy_results.py", job.corpus),
    "denoiser": lambda job: _script("denoiser_results.py", job.corpus, "--words-cache", job.cache),
    "microphones": lambda job: _script("microphone_results.py", job.corpus, "--words-cache", job.cache),
    "listener": lambda job: listener_results.markdown(
        listener_results.Measures(job.corpus, list(listener_results.LANGUAGES), None)
    ),
    "nerve": lambda _: _script("benchmark_nerve.py"),
    "speed": lambda _: _script("benchmark_speed.py"),
    "startup": lambda _: _script("benchmark_startup.py"),
    "jobs": lambda job: _script("benchmark_jobs.py", job.corpus / "speech" / "dev"),
    "long": lambda _: _script("benchmark_long.py"),
    "scale": lambda job: _script("benchmark_scale.py", job.corpus),
}
