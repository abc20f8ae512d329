"""One scene, how it is rendered, and lists of scenes."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal

from tonotope.audio import Audio, Floats, read_audio
from tonotope.errors import CorpusError, naming
from tonotope.plumbing.files import PathLike
from tonotope.plumbing.tables import read_table, write_table
from tonotope.scenes.noise import CCITT, load_noise, noise_piece
from tonotope.scenes.rooms import Room, load_room, room_files
from tonotope.scenes.transcripts import find_transcript

# In place of a room's file name, this leaves the sound as it was recorded.
NO_ROOM = "none"
MAX_SCENES = 200_000


@dataclass(frozen=True)
class Scene:
    """Paths are relative to the corpus folder. Negative azimuths are left."""

    id: str
    speech: str
    noise: str
    noise_start_sample: int
    room: str
    speech_azimuth_deg: float
    noise_azimuth_deg: float
    snr_db: float
    transcript: str = ""
    # Where the noise goes back to `noise_start_sample`, so that it stays within its split's part of the recording
    noise_stop_sample: int | None = None

    def files(self, root: Path) -> list[Path]:
        noise = [] if self.noise.lower() == CCITT else [root / self.noise]
        room = [] if self.room.lower() == NO_ROOM else room_files(root / self.room)
        return [root / self.speech, *noise, *room]


class Mixture(NamedTuple):
    clean: Audio
    noisy: Audio


SCENE_COLUMNS = [field.name for field in fields(Scene) if field.default is MISSING]


def render(scene: Scene, root: Path, speech: Floats | None = None, ears: int = 1) -> Mixture:
    """At the right ear, or the room's chosen receiver. `speech` replaces the file's samples, as an excerpt may.

    With two `ears`, that one still sets the SNR and the scale, so the other has its own SNR and may peak above 1.
    """
    if speech is None:
        speech = read_audio(root / scene.speech).samples
    sources = [(speech, scene.speech_azimuth_deg), (_noise(scene, root, len(speech)), scene.noise_azimuth_deg)]
    room = None if scene.room.lower() == NO_ROOM else load_room(root / scene.room)
    heard = [convolve(samples, room.response(azimuth)) if room else samples for samples, azimuth in sources]
    for name, samples in zip((scene.speech, scene.noise), heard, strict=True):
        if not samples.any():
            raise CorpusError(f"{name}: silent, so no SNR can be set")
    if ears == 1:
        return mix(heard[0], heard[1], scene.snr_db)
    speech, noise = (at_both_ears(samples, room, azimuth) for samples, azimuth in sources)
    noise_gain, peak = _gains(heard[0], heard[1], scene.snr_db)
    return Mixture(Audio.from_ears(*speech / peak), Audio.from_ears(*(speech + noise * noise_gain) / peak))


def at_both_ears(samples: Floats, room: Room | None, azimuth_deg: float) -> Floats:
    """(2 ears, samples). Without a room, both hear the same."""
    return np.stack([convolve(samples, ear) for ear in room.both_ears(azimuth_deg)] if room else [samples] * 2)


def _noise(scene: Scene, root: Path, length: int) -> Floats:
    recording, start, stop = load_noise(scene.noise, root), scene.noise_start_sample, scene.noise_stop_sample
    if not 0 <= start < len(recording):
        raise CorpusError(f"{scene.noise}: noise_start_sample {start} lies outside its {len(recording)} samples")
    if stop is None:
        return noise_piece(recording, start, length)
    if stop <= start:
        raise CorpusError(f"noise_stop_sample {stop} does not lie after noise_start_sample {start}")
    return noise_piece(recording[start:stop], 0, length)


def convolve(samples: Floats, response: Floats) -> Floats:
    return np.asarray(scipy.signal.fftconvolve(samples, response)[: len(samples)], np.float32)


def rms(samples: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(samples), dtype=np.float64)))


def mix(speech: Floats, noise: Floats, snr_db: float) -> Mixture:
    """Set the SNR over the whole length, and scale both results so that the mixture peaks at 1."""
    noise_gain, peak = _gains(speech, noise, snr_db)
    return Mixture(Audio(speech / peak), Audio((speech + noise * noise_gain) / peak))


def _gains(speech: Floats, noise: Floats, snr_db: float) -> tuple[np.float32, np.float32]:
    """The noise's gain, and the peak of the mixture with it."""
    noise_gain = np.float32(rms(speech) / max(rms(noise), 1e-20) * 10 ** (-snr_db / 20))
    return noise_gain, np.float32(max(np.abs(speech + noise * noise_gain).max(), 1e-20))


def read_scenes(path: PathLike) -> list[Scene]:
    scenes: dict[str, Scene] = {}
    with naming(path):
        for row in read_table(path, SCENE_COLUMNS):
            speech, noise, room = (row.text(key).replace("\\", "/") for key in ("speech", "noise", "room"))
            scene = Scene(
                row.text("id"), speech, noise, row.integer("noise_start_sample"), room,
                row.number("speech_azimuth_deg"), row.number("noise_azimuth_deg"), row.number("snr_db"),
                row.cells.get("transcript", ""),
                row.integer("noise_stop_sample") if row.cells.get("noise_stop_sample") else None,
            )  # fmt: skip
            if abs(scene.snr_db) > 200:
                raise CorpusError(f"line {row.line}: snr_db = {scene.snr_db:g} lies outside -200 to 200")
            if scenes.setdefault(scene.id.casefold(), scene) is not scene:
                raise CorpusError(f"line {row.line}: the id {scene.id!r} stands twice")
            if len(scenes) > MAX_SCENES:
                raise CorpusError(f"more than {MAX_SCENES:,} scenes; split the list")
        if not scenes:
            raise CorpusError("the list has no scenes")
    return list(scenes.values())


def with_transcripts(scenes: list[Scene], root: Path) -> list[Scene]:
    """Fill in from the corpus what the list does not say. A transcript that neither has stays empty."""
    return [replace(scene, transcript=scene.transcript or find_transcript(root / scene.speech)) for scene in scenes]


def write_scenes(path: PathLike, scenes: list[Scene], column: str, values: Mapping[str, float | None]) -> None:
    """With one more column, whose values go by scene id."""
    rows = (asdict(scene) | {column: values.get(scene.id)} for scene in scenes)
    write_table(path, [*SCENE_COLUMNS, column, "noise_stop_sample", "transcript"], rows)
