"""What the denoisers' training can be told. Importing this needs no JAX."""

from pydantic import Field

from tonotope.plumbing.settings import Settings


class DescentSettings(Settings):
    # Mixtures are drawn afresh as training goes. This many are in memory, and on average each is heard `uses` times.
    mixtures: int = Field(3000, ge=1, le=100_000)
    uses: int = Field(4, ge=1)
    # The processes that draw them. The result does not depend on it, so a run may resume with another number.
    workers: int = Field(1, ge=1, exclude=True)
    batch_size: int = Field(16, ge=1, le=1024)
    steps: int = Field(30_000, ge=0)
    # The first of those, which leave selection out of the loss
    warm_up_steps: int = Field(1500, ge=0)
    learning_rate: float = Field(0.001, gt=0, le=1)
    # The share of itself that each weight loses in a step
    weight_decay: float = Field(1e-4, ge=0, lt=1)
    # The weights of the loss's terms, beside that of the correlation over time
    extended_share: float = Field(0.4, ge=0)
    # With ten times the weight in quiet, a network takes unfamiliar noise for a sound to keep, and gains less.
    noisy_weight: float = Field(0.04, ge=0)
    quiet_weight: float = Field(0.2, ge=0)
    # How many times as much it costs to fall short of the wanted sound's level as to exceed it, for speech and the rest
    shortfall_cost: float = Field(1.5, ge=1)
    kept_shortfall_cost: float = Field(3, ge=1)


class DenoiserSettings(DescentSettings):
    # The units in each layer that follows the whole spectrum, and in the one that follows each cell
    size: int = Field(144, ge=16, le=256, multiple_of=16)
    cell_size: int = Field(32, ge=16, le=128, multiple_of=16)
    # A shipped denoiser or a model file to continue from, whose sizes then hold
    start_from: str | None = None
    # The model's default for `denoise_limit_db`. Training does not depend on it.
    limit_db: float = Field(24, ge=0)


class TwoEarSettings(DescentSettings):
    size: int = Field(32, ge=16, le=128, multiple_of=16)
    # The shipped model or model file whose gains it learns to correct
    denoiser: str = "denoiser"
    steps: int = Field(12000, ge=0)
    warm_up_steps: int = Field(0, ge=0)
    uses: int = Field(5, ge=1)
    learning_rate: float = Field(0.002, gt=0, le=1)
    weight_decay: float = Field(1.5e-4, ge=0, lt=1)
    noisy_weight: float = Field(0.1, ge=0)
    quiet_weight: float = Field(2, ge=0)
    shortfall_cost: float = Field(2, ge=1)
    kept_shortfall_cost: float = Field(6, ge=1)
