"""`relay-K` as a codec."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from tonotope.audio import Floats
from tonotope.codecs.codewords import Bits
from tonotope.codecs.concealment import OutOfStepMute
from tonotope.codecs.interface import BlockDecoder, BlockEncoder, Flags, TrainedCodec, check_codable
from tonotope.codecs.slots import outside_range
from tonotope.codecs.superseded.relay.costs import Costs, new_targets
from tonotope.codecs.superseded.relay.frames import decode_frames, encode_frames, new_framing
from tonotope.codecs.superseded.relay.layout import HIGHEST_KBPS, LOWEST_KBPS, Layout
from tonotope.codecs.superseded.relay.network import SHAPES, SIZES, TAPS
from tonotope.codecs.superseded.relay.predictor import new_predictor
from tonotope.codecs.superseded.relay.search import CANDIDATES, SEARCH
from tonotope.errors import CodecError, MapError, ModelError
from tonotope.maps import Map, load_map
from tonotope.models.model import Model
from tonotope.numerics.records import alone, new_records
from tonotope.numerics.rows import ROW_STEP, pad_rows

FAMILY = "relay"
# For each band: in a step outside the network, and for each candidate of the search
_FEATURE_MULTIPLY_ADDS, _CANDIDATE_MULTIPLY_ADDS = 120, 5


class RelayCodec(TrainedCodec):
    survives_loss = needs_levels = needs_limiter = True

    def __init__(self, model: Model, map: Map | None = None) -> None:
        super().__init__(model)
        self.map = map or load_map()
        kbps, costs = (model.card.architecture.get(key) for key in ("kbps", "costs"))
        if not isinstance(kbps, int) or not LOWEST_KBPS <= kbps <= HIGHEST_KBPS or not isinstance(costs, dict):
            raise ModelError(f"a relay codec needs its costs, and {LOWEST_KBPS} to {HIGHEST_KBPS} kbit/s")
        if reason := outside_range(self.map):
            raise MapError(f"{self.name} {reason}; use dpcm-2 or dpcm-3")
        self.layout, self.encoder_costs = Layout(self.map, kbps), Costs(**costs)
        self.weights = {name: model.array(name, *shape) for name, shape in SHAPES.items()}
        self.table = padded_table(self.weights["table"])

    def for_map(self, map: Map) -> "RelayCodec":
        check_codable(map, self.name)
        return self if map == self.map else RelayCodec(self.model, map)

    def decoder_facts(self) -> tuple[dict[str, JsonValue], dict[str, Floats]]:
        return {"kbps": self.layout.kbps}, self.weights

    def bit_count(self, first_frame: int, frame_count: int) -> int:
        return self.layout.bit_count(first_frame, frame_count)

    def encoder(self) -> "RelayEncoder":
        return RelayEncoder(self)

    def decoder(self) -> "RelayDecoder":
        return RelayDecoder(self)

    def costs(self) -> dict[str, int]:
        stages, bands_per_frame = self.layout.stages, self.map.band_count / self.layout.step_frames
        network = int(np.dot(SIZES[:-1], SIZES[1:])) + TAPS
        decoder = network + _FEATURE_MULTIPLY_ADDS + 5 * len(stages)
        candidates = (1 << stages[0].bits) + sum(min(CANDIDATES, ROW_STEP << stage.bits) for stage in stages[1:])
        return {
            "weights": self.model.weight_count,
            "encoder_multiply_adds": round(bands_per_frame * (decoder + _CANDIDATE_MULTIPLY_ADDS * candidates)),
            "decoder_multiply_adds": round(bands_per_frame * decoder),
        }


def padded_table(table: Floats) -> Floats:
    """The search reads two whole vectors even of a smaller codebook."""
    return pad_rows(np.pad(table, ((0, 0), (0, 2 * ROW_STEP))))


class RelayEncoder(BlockEncoder):
    def __init__(self, codec: RelayCodec) -> None:
        self.map, layout = codec.map, codec.layout
        predictor, targets = new_predictor(layout, codec.weights), new_targets(layout, codec.encoder_costs)
        self._state = (alone(new_framing(layout)), alone(predictor), alone(targets), new_records(SEARCH), codec.table)
        self._step_bits = layout.step_bits

    def push_frames(self, magnitudes: Floats) -> Bits:
        bits = np.empty(len(magnitudes) * self._step_bits, np.uint8)
        self.decoded = decoded = np.empty(magnitudes.shape, np.float32)
        return bits[: encode_frames(*self._state, magnitudes, bits, decoded)]


class RelayDecoder(BlockDecoder):
    def __init__(self, codec: RelayCodec) -> None:
        layout = codec.layout
        self._state = (alone(new_framing(layout)), alone(new_predictor(layout, codec.weights)), codec.table)
        self._band_count, self._step_frames, self._step_bits = (
            codec.map.band_count,
            layout.step_frames,
            layout.step_bits,
        )
        self._bit_count, self._frame = layout.bit_count, 0
        self._mute = OutOfStepMute()

    def join_at(self, frame: int) -> None:
        self._frame = self._state[0][0].phase = frame % self._step_frames

    def push(self, codeword: ArrayLike | None) -> Floats:
        # A newcomer learns from a codeword's length where the steps begin.
        phase = self._frame % self._step_frames
        if codeword is not None and self._step_frames > 1 and (np.size(codeword) > 1) != (phase == 0):
            self.join_at(0 if phase else 1)
            self._mute.fall_out_of_step()
        return self._mute.apply(codeword, super().push(codeword))

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        if len(bits) != self._bit_count(self._frame, len(lost)):
            raise CodecError(f"{len(bits)} bits are not {len(lost)} whole codeword(s) for this codec and map")
        magnitudes = np.empty((len(lost), self._band_count), np.float32)
        decode_frames(*self._state, bits, lost, magnitudes)
        self._frame += len(lost)
        return magnitudes

    def push_lost(self) -> Floats:
        return self.push_bits(np.zeros(self._bit_count(self._frame, 1), np.uint8), np.ones(1, bool))
