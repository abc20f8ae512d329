"""The settings of a simulated radio link."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from tonotope.errors import CodecError
from tonotope.plumbing.settings import Settings


class Link(Settings):
    """A simulated radio link, which loses whole packets and flips bits in the others. Give settings as keywords.

    Losses follow Gilbert's two-state model, and `seed` chooses them.
    """

    error_type = CodecError
    # What a subclass's chains use in place of `SimulatedLink`
    simulator: ClassVar[Callable[..., Any] | None] = None

    loss_rate: float = Field(0, ge=0, le=1, description="The share of packets that a simulated link loses, 0 to 1.")
    packet_frames: int = Field(4, ge=1, le=10_000, description="Frames in a packet.")
    burstiness: float = Field(0, ge=0, lt=1, description="The correlation of one packet's loss with the next's.")
    bit_error_rate: float = Field(0, ge=0, le=0.5, description="The share of bits that a simulated link flips.")
    seed: int = Field(0, ge=0)

    @property
    def is_perfect(self) -> bool:
        """Whether it loses no packets and flips no bits."""
        return not (self.loss_rate or self.bit_error_rate)

    def check(self, codec: object) -> None:
        """Refuse a lossy link if the codec cannot survive losses."""
        if not self.is_perfect and not getattr(codec, "survives_loss", False):
            name = getattr(codec, "name", "this codec")
            raise CodecError(f"{name} does not survive lost frames; use a fixed-K codec on such a link")
