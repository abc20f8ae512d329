"""Which vocoder to use, and what to simulate of the ear."""

from typing import Literal

from pydantic import Field

from tonotope.plumbing.settings import Settings

VocoderName = Literal["sine", "noise", "pulse", "asci"]


class Vocoder(Settings):
    name: VocoderName = "sine"
    # How fast an electrode's excitation falls off. A smaller number is more spread; None is no spread.
    spread_db_per_octave: float | None = Field(None, gt=0, le=200)
    # Towards the base of the cochlea, and so upwards in frequency, if positive
    shift_mm: float = Field(0, ge=-15, le=15)
    dead_electrodes: tuple[int, ...] = ()
    seed: int = Field(0, ge=0)

    def __str__(self) -> str:
        changed = self.model_dump(exclude_defaults=True, exclude={"name"})
        return ", ".join([self.name, *(f"{key} = {value}" for key, value in changed.items())])
