"""A processor's settings: the analysis, the front end and a listener's fitting."""

import math
from collections.abc import Sized
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.errors import MapError, naming
from tonotope.plumbing.files import PathLike, read_toml
from tonotope.plumbing.settings import Settings

PRESET_FOLDER = Path(__file__).parent / "presets"
MAX_BANDS = 22
FFT_SIZE = 128
BIN_WIDTH_HZ = SAMPLE_RATE_HZ / FFT_SIZE

# How many FFT bins each ACE band takes, from bin 2 on, by the number of bands.
_BINS_PER_BAND = {
    len(widths): widths
    for widths in (
        (1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8),
        (1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 6, 7, 8),
        (1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8),
        (1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9),
        (1, 1, 1, 2, 2, 2, 2, 2, 3, 4, 4, 5, 6, 7, 9, 11),
        (1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 13),
        (1, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 13),
        (1, 2, 2, 2, 2, 3, 3, 4, 5, 7, 8, 10, 13),
        (1, 2, 2, 2, 2, 3, 4, 5, 7, 9, 11, 14),
        (1, 2, 2, 2, 3, 4, 5, 7, 9, 12, 15),
        (2, 2, 3, 3, 4, 5, 7, 9, 12, 15),
        (2, 2, 3, 3, 5, 7, 9, 13, 18),
        (2, 2, 3, 4, 6, 9, 14, 22),
        (3, 4, 4, 6, 9, 14, 22),
        (3, 4, 6, 9, 15, 25),
        (3, 4, 8, 16, 31),
        (7, 8, 16, 31),
        (7, 15, 40),
        (7, 55),
        (62,),
    )
}

StrategyName = Literal["ace", "cis", "cise", "cisf"]
Decibels = Annotated[float, Field(ge=-120, le=120)]
Hertz = Annotated[float, Field(ge=10, lt=SAMPLE_RATE_HZ / 2)]


class Map(Settings):
    """Everything that turns sound into stimulation. `presets/research.toml` explains each key.

    Files store only what differs from these defaults, so changing one needs new format versions.
    """

    error_type = MapError

    # Analysis
    strategy: StrategyName = "ace"
    rate_hz: float = Field(900, ge=50, le=4000)
    maxima: int = Field(8, ge=1)
    envelope: Literal["power-sum", "vector-sum"] = "power-sum"
    band_edges_hz: tuple[float, ...] | None = None
    base_level: float = Field(4 / 255, ge=1e-6, le=1e3)
    saturation_level: float = Field(150 / 255, ge=1e-6, le=1e3)
    q: float = Field(20, ge=1, lt=100)
    # Analysis, for the CIS strategies only
    low_hz: Hertz = 300
    high_hz: Hertz = 5500
    preemphasis_hz: Hertz = 1200
    envelope_cutoff_hz: Hertz = 400
    contrast: float = Field(1, gt=0, le=10)
    # Front end
    level: Annotated[float, Field(ge=0, le=140)] | Literal["peak", "none"] = "peak"
    input_gain_db: Decibels = 0
    microphone: Literal["none", "behind-the-ear"] = "none"
    agc: bool = False
    gain_db: Decibels = 0
    band_gains_db: tuple[Decibels, ...] | None = None
    # Fitting
    electrodes: tuple[int, ...] = Field(tuple(range(22, 0, -1)), min_length=1, max_length=MAX_BANDS)
    threshold_levels: tuple[int, ...] | int | None = None
    comfort_levels: tuple[int, ...] | int | None = None
    volume: float = Field(1, ge=0, le=1)
    phase_width_us: float = Field(25, ge=25, le=400)
    phase_gap_us: float = Field(7, ge=7)

    @property
    def band_count(self) -> int:
        return len(self.electrodes)

    @property
    def hop_samples(self) -> int:
        return math.ceil(SAMPLE_RATE_HZ / self.rate_hz)

    @property
    def frame_rate_hz(self) -> float:
        """The real rate, which is `rate_hz` lowered until a frame lasts a whole number of samples."""
        return SAMPLE_RATE_HZ / self.hop_samples

    @property
    def slot_us(self) -> float:
        """The time from one pulse to the next, on the implant's 5 MHz clock."""
        return math.floor(5e6 * self.hop_samples / (SAMPLE_RATE_HZ * self.maxima) + 0.5) / 5

    @property
    def edge_bins(self) -> tuple[int, ...]:
        """For ACE, each band's first FFT bin, then the bin after the last band."""
        if self.band_edges_hz is None:
            return tuple(accumulate(_BINS_PER_BAND[self.band_count], initial=2))
        return tuple(math.ceil(edge_hz / BIN_WIDTH_HZ) for edge_hz in self.band_edges_hz)

    @property
    def edges_hz(self) -> tuple[float, ...]:
        """The band edges in force. ACE's lie midway between FFT bins."""
        if self.strategy == "ace":
            return tuple((first_bin - 0.5) * BIN_WIDTH_HZ for first_bin in self.edge_bins)
        step = (self.high_hz / self.low_hz) ** (1 / self.band_count)
        return self.band_edges_hz or tuple(self.low_hz * step**edge for edge in range(self.band_count + 1))

    @property
    def centres_hz(self) -> tuple[float, ...]:
        if self.strategy == "ace":
            return tuple((low + high) / 2 for low, high in pairwise(self.edges_hz))
        return tuple(math.sqrt(low * high) for low, high in pairwise(self.edges_hz))

    @property
    def analysis(self) -> dict[str, object]:
        """What a trained model must share with a pattern, by the name that an error shows."""
        return {
            "strategy": self.strategy,
            "number of bands": self.band_count,
            "frame rate": round(self.frame_rate_hz, 2),
            "maxima": self.maxima,
            "band edges": tuple(round(edge_hz, 1) for edge_hz in self.edges_hz),
            # Rounded, because people type 4/255 as 0.0157.
            "base_level": float(f"{self.base_level:.3g}"),
            "saturation_level": float(f"{self.saturation_level:.3g}"),
            "q": self.q,
        }

    def per_band(self, key: str) -> tuple[float, ...] | None:
        """A setting that may be one value for all bands, as one value a band."""
        value = getattr(self, key)
        return value if value is None or isinstance(value, tuple) else (value,) * self.band_count

    @model_validator(mode="before")
    @classmethod
    def _cis_keeps_every_band(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(settings, dict) or settings.get("strategy", "ace") == "ace":
            return settings
        electrodes = settings.get("electrodes", range(MAX_BANDS))
        return {"maxima": len(electrodes)} | settings if isinstance(electrodes, Sized) and electrodes else settings

    @model_validator(mode="after")
    def _check_analysis(self) -> Self:
        if self.maxima > self.band_count:
            raise ValueError(f"maxima = {self.maxima} is more than the {self.band_count} bands")
        if self.low_hz >= self.high_hz:
            raise ValueError(f"low_hz = {self.low_hz:g} must lie below high_hz = {self.high_hz:g}")
        ratio_10_db_down = (10**-0.5 * self.saturation_level - self.base_level) / max(
            self.saturation_level - self.base_level, 1e-12
        )
        if ratio_10_db_down < 1e-3:
            raise ValueError(
                f"base_level = {self.base_level:g} must lie more than 10 dB below "
                f"saturation_level = {self.saturation_level:g}"
            )
        # Beyond these, loudness growth would be no compression at all, or too steep for float32.
        lowest_q = -100 * math.log(ratio_10_db_down) / math.log(1e30)
        highest_q = 100 * (1 - ratio_10_db_down) - 0.1
        if not lowest_q < self.q < highest_q:
            raise ValueError(f"q = {self.q:g} must lie between {lowest_q:.1f} and {highest_q:.1f}")
        if self.band_edges_hz is not None:
            self._check_band_edges(self.band_edges_hz)
        return self

    def _check_band_edges(self, edges_hz: tuple[float, ...]) -> None:
        if len(edges_hz) != self.band_count + 1:
            raise ValueError(f"band_edges_hz has {len(edges_hz)} values; {self.band_count} electrodes need one more")
        for band, (low, high) in enumerate(pairwise(edges_hz)):
            if not 10 <= low < high < SAMPLE_RATE_HZ / 2:
                raise ValueError(f"band_edges_hz = {low:g}, {high:g}: edges must rise, from 10 to under 8000")
            if self.strategy == "ace" and self.edge_bins[band] == self.edge_bins[band + 1]:
                raise ValueError(f"band_edges_hz = {low:g}, {high:g}: an ACE band must hold a multiple of 125 Hz")

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        for electrode in self.electrodes:
            if not 1 <= electrode <= MAX_BANDS:
                raise ValueError(f"electrodes holds {electrode}; electrodes are numbered 1 to {MAX_BANDS}")
            if self.electrodes.count(electrode) > 1:
                raise ValueError(f"electrodes holds {electrode} more than once")
        for key in ("band_gains_db", "threshold_levels", "comfort_levels"):
            values = self.per_band(key)
            if values is not None and len(values) != self.band_count:
                raise ValueError(f"{key} has {len(values)} values for {self.band_count} electrodes")
            if key.endswith("levels") and (bad := [level for level in values or () if not 0 <= level <= 255]):
                raise ValueError(f"{key} holds {bad[0]}; current levels run from 0 to 255")
        thresholds, comforts = self.per_band("threshold_levels"), self.per_band("comfort_levels")
        for electrode, threshold, comfort in zip(self.electrodes, thresholds or (), comforts or (), strict=False):
            if threshold > comfort:
                raise ValueError(
                    f"threshold_levels holds {threshold} for electrode {electrode}, "
                    f"above its comfort_levels value of {comfort}"
                )
        needed_us = 2 * self.phase_width_us + self.phase_gap_us + 12
        if self.slot_us < needed_us:
            raise ValueError(
                f"phase_width_us = {self.phase_width_us:g} and phase_gap_us = {self.phase_gap_us:g} need "
                f"{needed_us:g} us a pulse, but rate_hz = {self.rate_hz:g} and maxima = {self.maxima} "
                f"leave {self.slot_us:g} us"
            )
        return self


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))


def load_map(source: PathLike | None = None, strategy: str | None = None) -> Map:
    """A preset by name, or a TOML file whose missing keys come from the preset that its `base` names.

    `strategy` picks the preset where nothing else does, and chooses among the CIS strategies.
    """
    strategy = strategy and strategy.lower()
    source = _default_preset(strategy) if source is None else source
    if isinstance(source, str) and source.lower() in preset_names():
        return _with_strategy(_preset_settings(source.lower()), strategy)
    with naming(source):
        if not Path(source).exists():
            raise MapError(f"neither a file nor a preset ({', '.join(preset_names())})")
        settings = {k: v.lower() if isinstance(v, str) else v for k, v in read_toml(source).items()}
        if not settings:
            raise MapError("the file is empty; `tonotope map` prints one to start from")
        inherited = _preset_settings(settings.pop("base", _default_preset(settings.get("strategy", strategy))))
        # A listener's T and C levels must never come from a preset unnoticed.
        inherited |= {"threshold_levels": None, "comfort_levels": None}
        return _with_strategy(inherited | settings, strategy)


def check_same_analysis(trained: Map, given: Map, model_name: str, remedy: str) -> None:
    """Refuse `given` if a model trained on `trained` would misread its patterns."""
    for part, expected in trained.analysis.items():
        if given.analysis[part] != expected:
            raise MapError(
                f"{model_name} was trained for {part} = {expected}, but the map has {given.analysis[part]}; {remedy}"
            )


def _preset_settings(name: object) -> dict[str, Any]:
    if name not in preset_names():
        raise MapError(f"base = {name!r} is not a preset ({', '.join(preset_names())})")
    return read_toml(PRESET_FOLDER / f"{name}.toml")


def _default_preset(strategy: object) -> str:
    return "research" if strategy in (None, "ace") else "cis"


def _with_strategy(settings: dict[str, Any], strategy: str | None) -> Map:
    map = Map(**settings)
    if strategy is not None and (strategy == "ace") != (map.strategy == "ace"):
        raise MapError(f"the map is for {map.strategy}, which does not go with the strategy {strategy!r}")
    return map.replace(strategy=strategy or map.strategy)
