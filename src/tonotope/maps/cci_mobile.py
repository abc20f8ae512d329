"""One ear of a CCi-MOBILE map, as our keys."""

import logging
import math
from itertools import pairwise
from typing import Any

from tonotope.errors import MapError
from tonotope.maps.analyses import FftAnalysis, first_bin_above
from tonotope.maps.cci_syntax import TABLE, Expression

_STANDARD_SENSITIVITY = 2.3
# Its key, ours, and what the processor takes where a map has none. A rate and a pulse width are never guessed.
_NUMBERS = {
    "StimulationRate": ("rate_hz", None), "PulseWidth": ("phase_width_us", None), "IPG": ("phase_gap_us", 8),
    "Q": ("q", 20), "BaseLevel": ("base_level", 0.0156), "SaturationLevel": ("saturation_level", 0.5859),
    "Gain": ("gain_db", 25),
}  # fmt: skip
# What we can honour. The first is the default.
_CHOICES = {
    "Strategy": ("ACE", "CIS"),
    "StimulationMode": ("MP1+2",),
    "ChannelOrderType": ("base-to-apex", "apex-to-base"),
    "Window": ("Hanning", "Hann"),
    "FrequencyTable": ("Custom", "Default"),
}
# Their current levels follow another law than device = "nucleus" has.
_OLDER_IMPLANTS = ("CI24M", "CI22M")
_APP_KEYS = {"soundprocessingstrategy": "strategy", "qfactor": "q", "stimulationorder": "channelordertype"}
_DESCRIPTIONS = ("NumberOfChannels", "NumberOfBands", "Comments")
_COLUMNS = ("electrodes", "lowercutofffrequencies", "uppercutofffrequencies", "thr", "mcl", "bandgains")
_log = logging.getLogger(__name__)


class _Side:
    """Keys in any letter case, each of which is taken once."""

    def __init__(self, ear: str, given: dict[str, Any]) -> None:
        self.name = ear.title()
        self.unread = {_APP_KEYS.get(key.lower(), key.lower()): (key, value) for key, value in given.items()}

    def take(self, key: str, default: Any = None) -> Any:
        if (value := self.unread.pop(key.lower(), (key, default))[1]) is None:
            raise MapError(f"{self.name}.{key} is missing")
        if isinstance(value, Expression):
            raise self._never_run(key, value)
        return value

    def refuse_the_rest(self) -> None:
        """Other values may be worked out from the table, unless that would change one of its own columns."""
        for folded, (key, value) in self.unread.items():
            if not isinstance(value, Expression):
                raise MapError(f"{self.name}.{key:.60} is a key that Tonotope cannot honour; remove it to go on")
            if folded in _COLUMNS and not value.is_part_of_table:
                raise self._never_run(key, value)

    def _never_run(self, key: str, value: Expression) -> MapError:
        return MapError(
            f"line {value.line}: {self.name}.{key} is an expression, and a map is never run; give its value"
        )

    def number(self, key: str, default: float | None = None) -> float:
        return _as_number(self.take(key, default), f"{self.name}.{key}")

    def choice(self, key: str) -> str:
        value, choices = self.take(key, _CHOICES[key][0]), _CHOICES[key]
        for choice in choices:
            if str(value).replace(" ", "").lower() == choice.lower():
                return choice
        raise self.refusal(key, value, f"Tonotope can only honour {' or '.join(choices)}")

    def refusal(self, key: str, value: object, why: str) -> MapError:
        return MapError(f"{self.name}.{key} = {value!r:.40}: {why}")


def cci_keys(ear: str, given: dict[str, Any]) -> dict[str, Any]:
    """The processor takes a recording at its own level, and its CIS is the same FFT with every band kept."""
    side = _Side(ear, given)
    chosen = {key: side.choice(key) for key in _CHOICES}
    if (implant := str(side.take("ImplantType", ""))).strip().upper() in _OLDER_IMPLANTS:
        raise side.refusal("ImplantType", implant, "its current levels are not those of the CI24RE and later")
    if (sample_rate := side.number("SamplingFrequency", 16000)) != 16000:
        raise side.refusal("SamplingFrequency", sample_rate, "Tonotope can only honour 16000")
    if not 0 <= (volume := side.number("Volume", 10)) <= 10:
        raise side.refusal("Volume", volume, "it runs from 0 to 10")
    if side.number("Sensitivity", _STANDARD_SENSITIVITY) != _STANDARD_SENSITIVITY:
        _log.warning("%s.Sensitivity is the live microphone's, and does not act on recordings", side.name)
    electrodes, lows_hz, highs_hz, thresholds, comforts, gains_db = zip(*_rows(side), strict=True)
    is_cis = chosen["Strategy"] == "CIS"
    maxima = side.number("Nmaxima", len(electrodes) if is_cis else None)
    keys = {ours: side.number(theirs, default) for theirs, (ours, default) in _NUMBERS.items()} | {
        "strategy": "ace", "envelope": "power-sum", "maxima": len(electrodes) if is_cis else maxima,
        "level": "none", "microphone": "cci-mobile", "agc": False,
        "band_edges_hz": _edges_hz(side, lows_hz, highs_hz, chosen["FrequencyTable"] == "Default"),
        "band_gains_db": gains_db if any(gains_db) else None,
        "device": "nucleus", "electrodes": electrodes, "threshold_levels": thresholds, "comfort_levels": comforts,
        "volume": volume / 10, "pulse_order": chosen["ChannelOrderType"],
    }  # fmt: skip
    for key in _DESCRIPTIONS:
        side.unread.pop(key.lower(), None)
    side.refuse_the_rest()
    return keys


def _as_number(value: Any, place: str) -> float:
    """A whole one as an integer."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise MapError(f"{place} = {value!r:.40}: it must be a number")
    return int(number) if number.is_integer() else number


def _rows(side: _Side) -> list[list[float]]:
    """From the lowest band up."""
    table, rows = side.take(TABLE), []
    if not isinstance(table, list) or not table:
        raise MapError(f"{side.name}.{TABLE} must be a table with a row for each electrode")
    for number, row in enumerate(table, 1):
        place = f"row {number} of {side.name}.{TABLE}"
        if not isinstance(row, list) or len(row) != 6:
            raise MapError(f"{place} must have six numbers: electrode, low and high Hz, THR, MCL and gain")
        rows.append([_as_number(cell, f"a value in {place}") for cell in row])
    return sorted(rows, key=lambda row: row[1])


def _edges_hz(
    side: _Side, lows_hz: tuple[float, ...], highs_hz: tuple[float, ...], is_default: bool
) -> tuple[float, ...] | None:
    """None for the default table, which the processor also uses where electrodes' rows were simply deleted."""
    for (_, high_hz), (low_hz, _) in pairwise(zip(lows_hz, highs_hz, strict=True)):
        if first_bin_above(high_hz) != first_bin_above(low_hz):
            fault = f"in {side.name}.{TABLE}, a band ends at {high_hz:g} Hz and the next starts at {low_hz:g} Hz"
            if not is_default:
                raise MapError(f"{fault}; Tonotope cannot honour a gap or an overlap")
            _log.warning("%s; as FrequencyTable says, the default for %d bands is used", fault, len(lows_hz))
            return None
    edges_hz = (*lows_hz, highs_hz[-1])
    if tuple(map(first_bin_above, edges_hz)) == FftAnalysis(band_count=len(lows_hz)).edge_bins:
        return None
    if is_default:
        _log.warning("%s.FrequencyTable says Default, but the table has other edges, which are used", side.name)
    return edges_hz
