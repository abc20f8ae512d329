"""The denoiser that also listens to the other ear, over the radio link.

each ear's denoiser -> its pattern -> radio -> cues at the other ear -> side network -> a correction to that ear's gains

The side network is the same for every band, and sees the neighbouring bands and the mean over all:
cues -> dense -> GRU -> dense -> dense -> a rule, which is an offset to the log-odds and a slope for each term
"""

from collections.abc import Sequence

import numpy as np

from tonotope.audio import Floats
from tonotope.errors import ModelError
from tonotope.maps import Map
from tonotope.models.model import Model
from tonotope.models.shipped import find_model
from tonotope.numerics.compiling import in_place
from tonotope.numerics.elementary import multiply_add, sigmoid
from tonotope.numerics.layers import dense, dense_rows, gru_update, pack_dense
from tonotope.numerics.rows import ROW_STEP, padded_zeros
from tonotope.plumbing.files import PathLike
from tonotope.stages import Block, Ears, Running, Series, Stage
from tonotope.strategies.enhancers import Denoising
from tonotope.strategies.far_ear import CUE_COUNT, TERM_COUNT, Cues, FarEar
from tonotope.strategies.loudness import loudness_growth
from tonotope.strategies.maxima import keep_largest

FAMILY = DEFAULT_NAME = "two-ear-denoiser"
# Trained weights depend on these. They scale a rule's offset and slopes.
RULE_SCALES = np.array([2, 0.5, 4, 4], np.float32)
VIEWS = 4


class SideNetwork:
    def __init__(self, model: Model) -> None:
        if model.card.family != FAMILY:
            raise ModelError(f"a {model.card.family!r:.40} model is not a two-ear denoiser")
        cues = model.layer("cues", VIEWS * CUE_COUNT, None)
        self.size = size = len(cues[1])
        if size % ROW_STEP:
            raise ModelError(f"a denoiser's size must be a multiple of {ROW_STEP}, not {size}")
        self._cues, self._hidden = pack_dense(*cues), pack_dense(*model.layer("hidden", 2 * size, size))
        self._input, self._state = (
            pack_dense(*model.layer(f"band_{source}", size, 3 * size)) for source in ("input", "state")
        )
        self._rules = pack_dense(*model.layer("rules", size, len(RULE_SCALES)))

    def rules(self, cues: Floats, states: Floats) -> Floats:
        """From (steps, bands, cues) to (steps, offset and slopes, bands). Advances the (bands, size) states."""
        steps, bands, _ = cues.shape
        views = np.zeros((steps, bands, VIEWS, CUE_COUNT), np.float32)
        views[:, :, 0], views[:, 1:, 1], views[:, :-1, 2] = cues, cues[:, :-1], cues[:, 1:]
        views[:, :, 3] = cues.mean(axis=1, keepdims=True)
        first = np.maximum(dense_rows(views.reshape(steps * bands, -1), self._cues, False), 0)
        from_inputs = dense_rows(first, self._input, False)
        outputs = np.empty((steps * bands, 2 * self.size), np.float32)
        _recur(from_inputs, self._state, states, np.empty_like(from_inputs[:bands]), outputs)
        rules = dense_rows(np.maximum(dense_rows(outputs, self._hidden, False), 0), self._rules, False)
        return (rules[:, : len(RULE_SCALES)] * RULE_SCALES).reshape(steps, bands, -1).swapaxes(1, 2)


class TwoEarDenoising:
    """One stage in place of both ears' `Denoising`, on any two maps. Each of `radios` carries that ear's pattern."""

    def __init__(
        self,
        denoisings: Sequence[Denoising],
        radios: Sequence[list[Stage]],
        packet_frames: int,
        source: PathLike | Model = DEFAULT_NAME,
    ) -> None:
        self.denoisings, self.radios, self.packet_frames = denoisings, radios, packet_frames
        self.model = find_model(source)
        self._network = SideNetwork(self.model)
        # What doesn't fit is refused now.
        self._far_ears()

    def open(self, ear_count: int = 2) -> Running[Ears]:
        if ear_count != 2:
            raise ModelError("the two-ear denoiser needs two ears")
        sides = zip(self.denoisings, self.radios, self._far_ears(), strict=True)
        return _BothEars([_Side(*parts, self._network) for parts in sides])

    def _far_ears(self) -> list[FarEar]:
        left, right = (denoising.map for denoising in self.denoisings)
        return [FarEar(left, right, self.packet_frames), FarEar(right, left, self.packet_frames)]


def stimulated(envelopes: Floats, map: Map) -> Floats:
    """The pattern that these envelopes give."""
    selected = keep_largest(envelopes, map.band_count, map.maxima, float(map.loudness.base_level))
    return loudness_growth(map).magnitudes(selected)


class _Side:
    def __init__(self, denoising: Denoising, radio: list[Stage], far_ear: FarEar, network: SideNetwork) -> None:
        self._denoising, self._radio, self._far_ear, self._network = denoising, Series(radio), far_ear, network
        self._denoise, self._growth = denoising.start_unlimited(), loudness_growth(denoising.map)
        self._states = padded_zeros(denoising.map.band_count, network.size)
        # The rules that the present step ramps between
        self._rules = np.zeros((2, len(RULE_SCALES), denoising.map.band_count), np.float32)

    def send(self, block: Block, is_last: bool) -> tuple[tuple[Floats, Floats, Floats], Block]:
        """This ear's envelopes as `FarEar` takes them, and a block of the envelopes that reach the other ear."""
        assert block.envelopes is not None
        cleaned = self._denoise(block.sound, block.envelopes)
        sent = stimulated(self._denoising.limited(cleaned, block.envelopes), self._denoising.map)
        uncoded = Block(sent=sent, received=sent, lost=np.zeros(len(sent), bool))
        (far,) = (self._radio.flush if is_last else self._radio.push)((uncoded,))
        own = block.envelopes, cleaned, self._growth.envelopes(sent)
        return own, Block(envelopes=self._growth.envelopes(far.received), lost=far.lost)

    def correct(self, own: tuple[Floats, Floats, Floats], far: Block) -> Floats:
        assert far.envelopes is not None
        (plain, cleaned, _), step_frames, rules = own, self._far_ear.step_frames, self._rules
        frames_into_step = self._far_ear.frame_count % step_frames
        cues = self._far_ear.push(*own, far.envelopes, far.lost)
        if len(cues.steps):
            rules = np.concatenate([rules, self._network.rules(cues.steps, self._states)])
        self._rules, corrected = rules[-2:], np.empty_like(plain)
        _apply(plain, cleaned, cues, np.ascontiguousarray(rules), frames_into_step, step_frames, corrected)
        return self._denoising.limited(corrected, plain)


class _BothEars(Running[Ears]):
    def __init__(self, sides: list[_Side]) -> None:
        self._sides = sides

    def push(self, ears: Ears, is_last: bool = False) -> Ears:
        owns, fars = zip(*(side.send(ear, is_last) for side, ear in zip(self._sides, ears, strict=True)), strict=True)
        rows = zip(self._sides, ears, owns, fars[::-1], strict=True)
        return tuple([ear._replace(envelopes=side.correct(own, far)) for side, ear, own, far in rows])

    def flush(self, ears: Ears) -> Ears:
        return self.push(ears, is_last=True)


@in_place
def _recur(from_inputs: Floats, state_layer: Floats, states: Floats, from_states: Floats, outputs: Floats) -> None:
    """A row of `outputs` is a band's state, and then the mean over all bands."""
    bands, size = states.shape
    for first in range(0, len(outputs), bands):
        dense(states, state_layer, from_states, bands)
        gru_update(states, from_inputs[first:], from_states, bands)
        mean = from_states[0]
        for unit in range(size):
            mean[unit] = 0
        for band in range(bands):
            for unit in range(size):
                mean[unit] += states[band, unit] * np.float32(1 / bands)
        for band in range(bands):
            for unit in range(size):
                outputs[first + band, unit], outputs[first + band, np.uintp(size + unit)] = (
                    states[band, unit],
                    mean[unit],
                )


@in_place
def _apply(
    plain: Floats, cleaned: Floats, cues: Cues, rules: Floats, frames_into_step: int, step_frames: int, out: Floats
) -> None:
    """Without trust, `out` is exactly `cleaned`."""
    for frame in range(len(plain)):
        step, rest = divmod(frames_into_step + frame, step_frames)
        old, new, terms = rules[step], rules[step + 1], cues.terms[frame]
        share, trust = np.float32(min(2 * (rest + 1) / step_frames, 1)), cues.trust[frame]
        for band in range(plain.shape[1]):
            before, after = old[0, band], new[0, band]
            for term in range(TERM_COUNT):
                before = multiply_add(old[term + 1, band], terms[term, band], before)
                after = multiply_add(new[term + 1, band], terms[term, band], after)
            gain = sigmoid(terms[0, band] + multiply_add(after - before, share, before))
            out[frame, band] = multiply_add(
                trust, plain[frame, band] * gain - cleaned[frame, band], cleaned[frame, band]
            )
