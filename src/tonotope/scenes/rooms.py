"""The right ear's impulse responses by azimuth, from a SOFA file or a CSV list of WAV files.

Azimuths are in degrees, and negative is left.
"""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Audio, Floats, read_audio
from tonotope.errors import CorpusError, naming
from tonotope.plumbing.tables import read_table

ROOM_SUFFIXES = frozenset({".sofa", ".csv"})
_MAX_SOFA_VALUES = 1 << 28
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Room:
    path: Path
    responses: dict[float, Floats]

    def has(self, azimuth_deg: float) -> bool:
        return _canonical(azimuth_deg) in self.responses

    def response(self, azimuth_deg: float) -> Floats:
        if not self.has(azimuth_deg):
            nearest = min(self.responses, key=lambda other: abs(other - azimuth_deg))
            raise CorpusError(f"{self.path}: no response at azimuth {azimuth_deg:g} (the nearest is {nearest:g})")
        return self.responses[_canonical(azimuth_deg)]


def load_room(path: Path) -> Room:
    with naming(path):
        return _load_room(path, path.stat().st_mtime_ns)


def room_files(path: Path) -> list[Path]:
    """Every file that the room's responses depend on."""
    if path.suffix.lower() != ".csv":
        return [path]
    with naming(path):
        return [path, *(file for file, _ in _list_entries(path).values())]


@functools.lru_cache(maxsize=16)
def _load_room(path: Path, _modified_ns: int) -> Room:
    if path.suffix.lower() == ".csv":
        responses = {azimuth: read_audio(*entry).samples for azimuth, entry in _list_entries(path).items()}
    else:
        responses = _read_sofa(path)
    if not responses:
        raise CorpusError("it has no responses in the horizontal plane")
    return Room(path, responses)


def _canonical(azimuth_deg: float) -> float:
    return ((round(float(azimuth_deg) * 10) + 1800) % 3600 - 1800) / 10


def _list_entries(path: Path) -> dict[float, tuple[Path, int]]:
    entries: dict[float, tuple[Path, int]] = {}
    aliases = {"path": "file", "wav": "file", "wav_file": "file", "azimuth_deg": "azimuth"}
    for row in read_table(path, ["file", "azimuth", "channel"], aliases=aliases):
        azimuth = _canonical(row.number("azimuth"))
        if azimuth in entries:
            raise CorpusError(f"line {row.line}: azimuth {azimuth:g} stands twice; give each room its own CSV")
        entries[azimuth] = (path.parent / row.text("file").replace("\\", "/"), row.integer("channel"))
    return entries


def _read_sofa(path: Path) -> dict[float, Floats]:
    try:
        with h5py.File(path, "r") as file:
            impulses, positions = file["Data.IR"], file["SourcePosition"]
            if impulses.ndim != 3 or impulses.shape[1] != 2 or impulses.size > _MAX_SOFA_VALUES:
                raise CorpusError(
                    f"Data.IR is shaped {impulses.shape}, not (directions, 2 ears, samples) "
                    f"with at most {_MAX_SOFA_VALUES:,} values"
                )
            rate_hz = float(np.ravel(file["Data.SamplingRate"])[0])
            azimuths, elevations, distances = _spherical(positions, len(impulses))
            rows = np.flatnonzero(np.abs(elevations) < 0.5)
            # Where a direction was measured at several distances, the nearest to the paper's 0.8 m wins.
            rows = rows[np.argsort(-np.abs(distances[rows] - 0.8), kind="stable")]
            delays = np.broadcast_to(file.get("Data.Delay", 0), (len(impulses), 2))
            pairs = {azimuths[row]: _delayed(impulses[row], delays[row]) for row in rows}
    except (OSError, KeyError, ValueError) as error:
        raise CorpusError(f"not a readable SOFA file ({error!s:.80})") from error
    sign = -1
    if _is_mirrored(pairs, rate_hz):
        _log.warning("%s: its interaural delays show mirrored azimuths, which are corrected", path)
        sign = 1
    return {
        _canonical(sign * azimuth): Audio(np.pad(pair[1], _margin(rate_hz)), rate_hz).resampled().samples
        for azimuth, pair in pairs.items()
    }


def _margin(rate_hz: float) -> int:
    """Room for the resampler's ringing around a response that starts at once."""
    return 0 if rate_hz == 16000 else round(rate_hz / 500)


def _spherical(positions: h5py.Dataset, count: int) -> NDArray[np.float64]:
    first, second, third = np.broadcast_to(positions, (count, 3)).T
    if "cartesian" not in str(positions.attrs.get("Type", "")).lower():
        return np.array([first, second, third])
    across = np.hypot(first, second)
    return np.array([*np.degrees([np.arctan2(second, first), np.arctan2(third, across)]), across])


def _delayed(pair: NDArray[np.float64], delays: NDArray[np.float64]) -> NDArray[np.float64]:
    shifts = np.rint(delays).astype(int)
    return np.array([np.pad(ear, (s, shifts.max() - s)) for ear, s in zip(pair, shifts, strict=True)])


def _is_mirrored(pairs: dict[float, NDArray[np.float64]], rate_hz: float) -> bool:
    """In SOFA, +90 is left, so sound from there must reach ear 0 first."""
    agreement_s = 0.0
    for azimuth, pair in pairs.items():
        left_onset, right_onset = (np.argmax(np.abs(ear) > 0.2 * np.abs(ear).max()) for ear in pair)
        agreement_s += np.sin(np.radians(azimuth)) * np.clip((right_onset - left_onset) / rate_hz, -1e-3, 1e-3)
    return agreement_s < 0
