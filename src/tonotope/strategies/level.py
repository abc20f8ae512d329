"""The level of a whole recording, which neither a click, an offset nor dither may set."""

import heapq
import math

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps import Map

FULL_SCALE_SINE_DB_SPL = 95.0
# A click is over within 5 ms of its top, which is more than twice that of all sound that is no click.
_CLICK_REACH_SAMPLES, _CLICK_RATIO = 80, 2.0
# More than these are the sound itself, such as a pulse train or the pitch pulses of a short vowel.
_FEW_CLICKS, _CLICKS_PER_S, _MOST_CLICKS = 2, 1, 100
_SHORTEST_FOR_CLICKS_SAMPLES = SAMPLE_RATE_HZ // 10
_BLOCK_SAMPLES = 512
# Many ordinary recordings have a smaller offset, which moves their level by under half a decibel.
_LEAST_OFFSET_OF_PEAK, _LEAST_OFFSET_OF_RMS = 0.05, 0.25
# 16-bit dither peaks at -90 dBFS, and when noise-shaped at up to about -65.
_SILENT_PEAK, _STEADY_SILENT_PEAK = 10 ** (-80 / 20), 10 ** (-60 / 20)
_STEADY_RANGE = 2.0


def level_gain_db(samples: Floats, map: Map) -> float:
    """The one gain that brings a recording, (samples,) or (ears, samples), to the map's level. Silence gets none."""
    level = map.front_end.level
    return 0.0 if level == "none" else _Sound(np.atleast_2d(samples), level).gain_db()


def levelled(samples: Floats, map: Map) -> tuple[Floats, float]:
    """The samples less any offset, which the gain would blow up until it drove the AGC, and `level_gain_db`."""
    level = map.front_end.level
    if level == "none":
        return samples, 0.0
    sound = _Sound(np.atleast_2d(samples), level)
    return (samples - sound.offsets).reshape(samples.shape) if sound.offsets.any() else samples, sound.gain_db()


class _Sound:
    """What a recording holds between its clicks, about each ear's offset."""

    def __init__(self, ears: Floats, level: str | float) -> None:
        self._ears, self._level = ears, level
        starts = np.arange(0, ears.shape[1], _BLOCK_SAMPLES)
        self._highs, self._lows = np.maximum.reduceat(ears, starts, 1), np.minimum.reduceat(ears, starts, 1)
        self.offsets = ears.mean(axis=1, keepdims=True)
        self._spans = self._spans_between_clicks()
        self._has_clicks = self._length < ears.shape[1]
        if self._has_clicks:
            self.offsets = sum(span.sum(axis=1, keepdims=True) for span in self._spans) / np.float32(self._length)
        least = _LEAST_OFFSET_OF_PEAK * self._peak() if level == "peak" else _LEAST_OFFSET_OF_RMS * self._rms()
        if np.abs(self.offsets).max() < least:
            self.offsets = np.zeros_like(self.offsets)

    def gain_db(self) -> float:
        peak = self._peak()
        if peak <= _SILENT_PEAK or (peak <= _STEADY_SILENT_PEAK and self._is_steady()):
            return 0.0
        if self._level == "peak":
            return -20 * math.log10(peak)
        return float(self._level) - FULL_SCALE_SINE_DB_SPL - 20 * math.log10(math.sqrt(2) * self._rms())

    def _is_steady(self) -> bool:
        swings = (self._highs - self._lows).max(axis=0)
        quiet, loud = np.percentile(swings[swings > 0] if swings.any() else 1, [10, 90])
        return bool(loud < _STEADY_RANGE * quiet)

    def _rms(self) -> float:
        step = _BLOCK_SAMPLES**2
        blocks = (
            s[:, first : first + step] - self.offsets for s in self._spans for first in range(0, s.shape[1], step)
        )
        energy = sum(float(np.einsum("en,en", block, block, dtype=np.float64)) for block in blocks)
        return math.sqrt(energy / (len(self._ears) * self._length))

    @property
    def _length(self) -> int:
        return sum(span.shape[1] for span in self._spans)

    def _peak(self) -> float:
        if not self._has_clicks:
            return float(self._block_peaks().max())
        return max(self._top(span)[0] for span in self._spans)

    def _block_peaks(self) -> Floats:
        return np.asarray(np.maximum(self._highs - self.offsets, self.offsets - self._lows).max(axis=0))

    def _top(self, span: Floats) -> tuple[float, int]:
        """The largest distance from the offset, and where it is."""
        return max(
            (abs(float(ear[place]) - float(offset)), int(place))
            for ear, (offset,) in zip(span, self.offsets, strict=True)
            for place in (ear.argmax(), ear.argmin())
        )

    def _spans_between_clicks(self) -> list[Floats]:
        """Takes out the highest tops in turn. Those before the last steep drop in height were clicks."""
        length, peaks = self._ears.shape[1], self._block_peaks()
        most = min(_FEW_CLICKS + _CLICKS_PER_S * length // SAMPLE_RATE_HZ, _MOST_CLICKS)
        # A click touches at most two blocks, so this height is surely the sound's own.
        floor = float(np.sort(peaks)[-2 * most - 1]) if len(peaks) > 2 * most else 0.0
        if length < _SHORTEST_FOR_CLICKS_SAMPLES or peaks.max() <= _CLICK_RATIO * floor:
            return [self._ears]
        height, place = self._top(self._ears)
        heap, spans = [(-height, place, 0, length)], [(0, length)]
        for _ in range(most):
            negative_height, place, start, stop = heapq.heappop(heap)
            for first, last in ((start, place - _CLICK_REACH_SAMPLES), (place + _CLICK_REACH_SAMPLES + 1, stop)):
                if first < last:
                    height, place_in_span = self._top(self._ears[:, first:last])
                    heapq.heappush(heap, (-height, first + place_in_span, first, last))
            if -negative_height > _CLICK_RATIO * -heap[0][0]:
                spans = [entry[2:] for entry in heap]
            if -heap[0][0] <= _CLICK_RATIO * floor:
                break
        return [self._ears[:, start:stop] for start, stop in spans]
