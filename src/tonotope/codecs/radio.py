"""A codec's two ends and the simulated link between them, as stages."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tonotope.codecs.link import Link
from tonotope.stages import Block, EarStage, Running, Stage

if TYPE_CHECKING:
    from tonotope.codecs.interface import BaseCodec, BlockDecoder, BlockEncoder


def radio_stages(codec: "BaseCodec", link: Link) -> list[Stage]:
    link.check(codec)
    return [_EncoderStage(codec), _LinkStage(link), _DecoderStage(codec)]


@dataclass(frozen=True)
class _EncoderStage(EarStage):
    codec: "BaseCodec"

    def open_ear(self, ear: int) -> Running[Block]:
        return _Encoding(self.codec.encoder())


@dataclass
class _Encoding(Running[Block]):
    encoder: "BlockEncoder"

    def push(self, block: Block) -> Block:
        return block._replace(bits=self.encoder.push_frames(block.sent)) if len(block.sent) else block


@dataclass(frozen=True)
class _DecoderStage(EarStage):
    codec: "BaseCodec"

    def open_ear(self, ear: int) -> Running[Block]:
        return _Decoding(self.codec.decoder())


@dataclass
class _Decoding(Running[Block]):
    decoder: "BlockDecoder"

    def push(self, block: Block) -> Block:
        received = self.decoder.push_bits(block.bits, block.lost) if len(block.lost) else block.received
        return block._replace(envelopes=None, received=received)


@dataclass(frozen=True)
class _LinkStage(EarStage):
    link: Link

    def open_ear(self, ear: int) -> Running[Block]:
        return OpenLink(self.link.replace(seed=self.link.seed + ear))


class OpenLink(Running[Block]):
    """Draws the same losses however the frames are cut into calls."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._rng = np.random.default_rng(link.seed)
        self._chance = link.loss_rate
        self._drawn = np.zeros(0, bool)

    def push(self, block: Block) -> Block:
        return block._replace(lost=self.lost(len(block.sent)))

    def lost(self, frame_count: int) -> NDArray[np.bool_]:
        link = self._link
        if link.loss_rate == 0:
            return np.zeros(frame_count, bool)
        packets = []
        for draw in self._rng.random(max(0, -((len(self._drawn) - frame_count) // link.packet_frames))):
            packets.append(draw < self._chance)
            self._chance = link.loss_rate * (1 - link.burstiness) + link.burstiness * packets[-1]
        frames = np.concatenate([self._drawn, np.repeat(np.array(packets, bool), link.packet_frames)])
        self._drawn = frames[frame_count:]
        return frames[:frame_count]
