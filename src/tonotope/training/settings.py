"""What each kind of training can be told. Importing this needs no JAX."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from tonotope.settings import Settings

Size = Annotated[int, Field(ge=1, le=1024)]
Count = Annotated[int, Field(ge=1, le=20_000)]
Steps = Annotated[int, Field(ge=0)]
Rate = Annotated[float, Field(gt=0, le=1)]


class ModelName(NamedTuple):
    family: str
    bits: int = 0

    def __str__(self) -> str:
        return f"{self.family}-{self.bits}" if self.bits else self.family


class DaeSettings(Settings):
    """The defaults are the paper's: its Table II and section II-H."""

    recipe: Literal["default", "paper"] = "paper"
    hidden: tuple[Size, ...] = (30, 14)
    latents: Size = 5
    off_input: float = Field(-1.0, ge=-1, lt=0)
    files: Count = 100
    # Eq. 1 under Adam
    epochs: Steps = 500
    batch_size: Count = 128
    alpha: float = Field(0.46834, gt=0, lt=1)
    learning_rate: Rate = 0.0016
    # The differentiable VSTOI on varied mixtures, which the paper does not have
    vstoi_steps: Steps = 0
    mixtures: Count = 2000
    # Eq. 2, Kiefer-Wolfowitz
    steps: Steps = 7000
    kw_stability: float = Field(11337, ge=0)  # the paper's A
    kw_perturbation: Rate = 0.0129  # the paper's c


DEFAULT_DAE_RECIPE = {"off_input": -0.1, "epochs": 20, "vstoi_steps": 8000, "steps": 0}


class StreamSettings(Settings):
    size: int = Field(96, ge=16, le=256, multiple_of=16)
    # A shipped codec or a model file with the same size, to continue from
    start_from: str | None = None
    mixtures: Count = 2000
    # Short excerpts, on fidelity alone
    warm_up_steps: Steps = 6000
    # Long excerpts, with the differentiable VSTOI
    steps: Steps = 8000
    learning_rate: Rate = 0.002
    vstoi_weight: float = Field(4, ge=0)
    extended_share: float = Field(0.7, ge=0)
    selection_weight: float = Field(3, ge=0)
    drive_weight: float = Field(0.15, ge=0)
    estimate_weight: float = Field(0.3, ge=0)
    loudness_weight: float = Field(3, ge=0)
    recovery_weight: float = Field(1, ge=0)
