"""Which vocoder to use, and what to simulate of the ear."""

from typing import Annotated, Literal

from pydantic import Field

from tonotope.plumbing.settings import AnyCase, Settings

VocoderName = Literal["sine", "noise", "pulse", "asci"]


class Vocoder(Settings):
    name: Annotated[VocoderName, AnyCase] = Field("sine", title="vocoder", description="What each band sounds as.")
    spread_db_per_octave: float | None = Field(
        None, gt=0, le=200, description="How fast an electrode's current spread falls off; smaller is more spread."
    )
    shift_mm: float = Field(0, ge=-15, le=15, description="A shift of place, towards the base and treble if positive.")
    dead_electrodes: tuple[int, ...] = Field((), description="Electrodes that are not heard.")
    seed: int = Field(0, ge=0)

    @property
    def needs_input(self) -> bool:
        """Whether it reads the audio as well as the pattern."""
        return self.name == "asci"

    def __str__(self) -> str:
        changed = self.model_dump(exclude_defaults=True, exclude={"name"})
        return ", ".join([self.name, *(f"{key} = {value}" for key, value in changed.items())])
