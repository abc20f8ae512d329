"""A simulated radio link that loses whole packets."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tonotope.errors import CodecError
from tonotope.plumbing.settings import Settings


class Link(Settings):
    """Gilbert's two-state channel.

    `burstiness` is the correlation between one packet's loss and the next's: 0 is independent losses.
    """

    error_type = CodecError

    loss_rate: float = Field(0, ge=0, le=1)
    packet_frames: int = Field(4, ge=1, le=10_000)
    burstiness: float = Field(0, ge=0, lt=1)
    seed: int = Field(0, ge=0)

    def check(self, codec: object) -> None:
        if self.loss_rate > 0 and not getattr(codec, "survives_loss", False):
            name = getattr(codec, "name", "this codec")
            raise CodecError(f"{name} does not survive lost frames; simulate loss with a stream-B codec")

    def open(self, codec: object) -> "OpenLink":
        self.check(codec)
        return OpenLink(self)


class OpenLink:
    """Draws the same losses however the frames are cut into calls."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._rng = np.random.default_rng(link.seed)
        self._chance = link.loss_rate
        self._drawn = np.zeros(0, bool)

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
