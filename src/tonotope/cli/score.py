"""Scoring files against their clean speech."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from tonotope.cli.batch import Item, attempt_each, find_inputs
from tonotope.cli.options import AsJson, AudioOptions, Inputs, StreamCodec
from tonotope.cli.printing import print_json, print_table
from tonotope.errors import ScoreError
from tonotope.vocoders.settings import Vocoder


class AudioRole(StrEnum):
    INPUT = "input"
    VOCODED = "vocoded"


def score(
    inputs: Inputs,
    clean: Annotated[Path, Option(metavar="REF", help="Clean speech: a file, or a folder matched by path.")],
    audio: AudioOptions,
    sound: Vocoder,
    audio_is: Annotated[
        AudioRole | None,
        Option(case_sensitive=False, help="Whether audio is input still to be stimulated, or already vocoded."),
    ] = None,
    uncoded: Annotated[
        Path | None, Option(help="Patterns to measure fidelity against. By default, the clean speech's own.")
    ] = None,
    codec: StreamCodec = None,
    as_json: AsJson = False,
) -> None:
    """VSTOI, extended VSTOI and fidelity of patterns, streams or audio."""
    from tonotope.audio import AUDIO_SUFFIXES, read_audio
    from tonotope.cli.sources import ANY_SUFFIXES, Sources, is_audio
    from tonotope.metrics.fidelity import fidelity
    from tonotope.metrics.stoi import StoiReference
    from tonotope.pattern import load_pattern
    from tonotope.strategies.plain import stimulate_like

    sources = Sources(audio, codec, sound)
    clean_for, uncoded_for = _matcher(clean, AUDIO_SUFFIXES), uncoded and _matcher(uncoded, {".npz"})
    read_clean = functools.lru_cache(1)(lambda path: read_audio(path, audio.channel, mono_is_any_channel=True))
    rows: list[dict[str, Any]] = []

    def work(item: Item) -> None:
        if is_audio(item.path) and audio_is is None:
            raise ScoreError("say with --audio-is whether this audio is 'input' to be stimulated, or 'vocoded'")
        speech = read_clean(clean_for(item))
        reference, pattern, vocoder = StoiReference(speech), None, "already vocoded"
        if is_audio(item.path) and audio_is is AudioRole.VOCODED:
            audio.refuse("this is already vocoded", "channel")
            heard = read_audio(item.path, audio.channel)
        else:
            (pattern, heard), vocoder = sources.pattern_and_sound(item.path, limit=False), str(sources.chain.vocoder)
        envelopes = reference.processed_envelopes(heard.samples)
        row = {
            "file": str(item.path),
            "vocoder": vocoder,
            "vstoi": reference.correlate(envelopes, False),
            "extended_vstoi": reference.correlate(envelopes, True),
        }
        if pattern is not None:
            ideal = load_pattern(uncoded_for(item)) if uncoded_for else stimulate_like(speech, pattern.origin)
            row |= {"fidelity_to": "uncoded" if uncoded else "clean"} | fidelity(ideal, pattern).measures()
        rows.append(row)

    all_done = attempt_each(find_inputs(inputs, ANY_SUFFIXES), work)
    (print_json if as_json else print_table)(rows)
    if not all_done:
        raise typer.Exit(1)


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
