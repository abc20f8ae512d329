"""What a link needs of a codec. The codecs build on the link, so the link knows them only by these methods."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.maps import Map

Bits = NDArray[np.uint8]
Flags = NDArray[np.bool_]
# Shortcuts for the usual case, with a packet's number as their second argument. They take one packet's frames or bytes,
# and give None without any effect where the case is not the usual one.
FastSeal = Callable[[Floats, int], bytes | None]
FastOpen = Callable[[bytes, int], Floats | None]


class LinkEncoder(Protocol):
    decoded: Floats | None

    def push_frames(self, magnitudes: Floats) -> Bits: ...

    def fast_seal(self, key: int) -> FastSeal | None: ...


class LinkDecoder(Protocol):
    def push_bits(self, bits: Bits, lost: Flags) -> Floats: ...

    def join_at(self, frame: int) -> None: ...

    def fast_open(self, key: int) -> FastOpen | None: ...


class LinkCodec(Protocol):
    """`codecs.interface.BaseCodec` describes each member."""

    map: Map
    needs_levels: bool
    needs_limiter: bool

    @property
    def identity(self) -> str: ...

    def bit_count(self, first_frame: int, frame_count: int) -> int | None: ...

    def for_map(self, map: Map) -> "LinkCodec": ...

    def for_packets(self, packet_frames: int) -> "LinkCodec": ...

    def encoder(self) -> LinkEncoder: ...

    def decoder(self) -> LinkDecoder: ...
