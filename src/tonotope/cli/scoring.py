"""The work of `score`: each file against the references that go with it."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from tonotope.audio import AUDIO_SUFFIXES, Audio, read_audio
from tonotope.cli.batch import Item, find_inputs
from tonotope.cli.judging import require_transcripts
from tonotope.cli.options import AudioOptions
from tonotope.cli.sources import Sources, is_audio
from tonotope.errors import ScoreError, naming
from tonotope.metrics import lag as lags
from tonotope.metrics.interface import Panel, Reference, Sums, Trial
from tonotope.metrics.sound import Sound
from tonotope.pattern import Pattern, load_pattern
from tonotope.recogniser.judge import BATCH, Recogniser, Words, check_utterance
from tonotope.recogniser.metric import WordsMetric
from tonotope.scenes.transcripts import find_transcript, read_transcripts


class FileScorer:
    def __init__(
        self,
        sources: Sources,
        options: AudioOptions,
        audio_is: str | None,
        clean: Path | None,
        uncoded: Path | None,
        lag_ms: lags.LagSetting,
    ) -> None:
        self.rows: list[dict[str, Any]] = []
        self._sources, self._options, self._audio_is, self._lag_ms = sources, options, audio_is, lag_ms
        self._clean_for = _matcher(clean, AUDIO_SUFFIXES) if clean else None
        self._uncoded_for = _matcher(uncoded, {".npz"}) if uncoded else None
        self._words_metric: WordsMetric | None = None
        self._transcripts: dict[Item, str] = {}
        # The recogniser takes these in batches.
        self._unheard: list[tuple[dict[str, Any], tuple[str, Trial]]] = []
        self._pooled_words: Sums = Words()

    @property
    def words(self) -> dict[str, float | None]:
        return self._pooled_words.measures()

    def add_words(self, recogniser: Recogniser, items: list[Item], table: Path | None) -> None:
        """Says now what is missing."""
        finders = [*([read_transcripts(table).of] if table else []), find_transcript]
        for item in items:
            paths = [item.path]
            with contextlib.suppress(ScoreError):
                paths += [self._clean_for(item)] if self._clean_for else []
            self._transcripts[item] = next(filter(None, (find(path) for find in finders for path in paths)), "")
        require_transcripts({str(item.path): transcript for item, transcript in self._transcripts.items()})
        recogniser.check()
        self._words_metric = WordsMetric(recogniser)

    def score(self, item: Item) -> None:
        # An hour of audio or of patterns is a quarter of a gigabyte, so each is read late and dropped early.
        pattern, sound, vocoder = self._open(item.path)
        row: dict[str, Any] = {"file": str(item.path), "vocoder": vocoder}
        if self._words_metric:
            check_utterance(sound.duration_s, self._transcripts[item])
        if self._clean_for:
            row |= self._against_clean(self._clean_for(item), pattern, sound)
        if pattern and self._uncoded_for:
            row |= {"fidelity_to": "uncoded"} | self._against_uncoded(self._uncoded_for(item), pattern)
        self.rows.append(row)
        if self._words_metric:
            self._unheard.append((row, (self._transcripts[item], Trial(sound))))
            if len(self._unheard) == BATCH:
                self.finish()

    def finish(self) -> None:
        if self._words_metric and self._unheard:
            (rows, trials), self._unheard = zip(*self._unheard, strict=True), []
            for row, sums in zip(rows, self._words_metric.score_all(trials), strict=True):
                assert sums is not None
                row |= sums.measures() | sums.details()
                self._pooled_words += sums

    def _open(self, path: Path) -> tuple[Pattern | None, Sound, str]:
        vocoder = self._sources.chain.vocoder
        if is_audio(path) and self._audio_is is None:
            raise ScoreError("say with --audio-is whether this audio is 'input' to be stimulated, or 'vocoded'")
        if is_audio(path) and self._audio_is == "vocoded":
            self._options.refuse("this is already vocoded", "channel")
            return None, Sound.heard(read_audio(path, self._options.channel)), "already vocoded"
        if vocoder.needs_input:
            pattern, heard = self._sources.pattern_and_sound(path, limit=False)
            return pattern, Sound.heard(heard), str(vocoder)
        pattern = self._sources.pattern(path)
        return pattern, Sound.vocoded(pattern, vocoder), str(vocoder)

    def _against_clean(self, path: Path, pattern: Pattern | None, sound: Sound) -> dict[str, Any]:
        with naming(path):
            clean: Audio = read_audio(path, self._options.channel, mono_is_any_channel=True)
            panel = Panel(Reference(clean))
            lag = lags.lag_to_remove(clean, sound, self._lag_ms)
            if (in_step := lags.delayed(clean, lag, sound.sample_count)) is not clean:
                clean, panel = in_step, Panel(Reference(in_step))
        row: dict[str, Any] = {} if self._lag_ms is None else {"lag_ms": lag / lags.SAMPLES_A_MS}
        row |= panel.measures(Trial(sound, pattern), "score")
        if pattern and not self._uncoded_for:
            row |= {"fidelity_to": "clean"} | panel.measures(Trial(sound, pattern, clean), "fidelity")
        return row

    def _against_uncoded(self, path: Path, pattern: Pattern) -> dict[str, float | None]:
        """The uncoded pattern may share the lag or not, so its own is measured."""
        with naming(path):
            uncoded = load_pattern(path)
            if uncoded.magnitudes.shape == pattern.magnitudes.shape and self._lag_ms != 0:
                frames = lags.pattern_lag(uncoded, pattern) or 0
                if self._lag_ms is None and lags.matters(frames * pattern.map.hop_samples):
                    raise lags.out_of_step(lags.describe(frames * pattern.map.hop_samples))
                uncoded = lags.moved_pattern(uncoded, frames) if frames and self._lag_ms else uncoded
            return Panel(Reference()).measures(Trial(pattern=pattern, uncoded=uncoded), "fidelity")


def _matcher(place: Path, suffixes: Collection[str]) -> Callable[[Item], Path]:
    """The one file for every input, or the file in a folder with the input's relative path."""
    if not place.is_dir():
        return lambda _: place
    by_stem = defaultdict(list)
    for item in find_inputs([place], suffixes):
        by_stem[item.relative.with_suffix("")].append(item.path)

    def match(item: Item) -> Path:
        found = by_stem[stem := item.relative.with_suffix("")]
        if len(found) != 1:
            raise ScoreError(f"{len(found) or 'no'} files match {place / stem}.*")
        return found[0]

    return match
