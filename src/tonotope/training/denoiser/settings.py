"""What the denoisers' training can be told. Importing this needs no JAX."""

from typing import Annotated

from pydantic import Field

from tonotope.plumbing.settings import Settings

Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0)]
Factor = Annotated[float, Field(ge=1)]


class DescentSettings(Settings):
    """Each denoiser has its own defaults for the fields that have none here."""

    # Mixtures are drawn afresh as training goes. This many are in memory, and on average each is heard `uses` times.
    mixtures: int = Field(3000, ge=1, le=100_000)
    uses: Positive
    # The processes that draw them. The result does not depend on it, so a run may resume with another number.
    workers: int = Field(1, ge=1, exclude=True)
    batch_size: int = Field(16, ge=1, le=1024)
    # Each round goes on from the weights of the one before, with new mixtures and at the full learning rate.
    rounds: Positive
    steps: Count
    # The first steps of the first round, which leave selection out of the loss
    warm_up_steps: Count
    learning_rate: Rate
    # The share of itself that each weight loses in a step
    weight_decay: Share
    # The weights of the loss's terms, beside that of the correlation over time
    extended_share: float = Field(0.4, ge=0)
    noisy_weight: Weight
    quiet_weight: Weight
    # Added for speech with little noise, once the network has learnt to remove noise
    quiet_speech_weight: Weight
    # How many times as much it costs to fall short of the wanted sound's level as to exceed it, for speech and the rest
    shortfall_cost: Factor
    kept_shortfall_cost: Factor


class DenoiserSettings(DescentSettings):
    # The units in each layer that follows the whole spectrum, and in the one that follows each cell
    size: int = Field(144, ge=16, le=256, multiple_of=16)
    cell_size: int = Field(32, ge=16, le=128, multiple_of=16)
    # A shipped denoiser or a model file to continue from, whose sizes then hold
    start_from: str | None = None
    # The model's default for `denoise_limit_db`. Training does not depend on it.
    limit_db: float = Field(24, ge=0)
    rounds: Positive = 2
    steps: Count = 30_000
    warm_up_steps: Count = 1500
    uses: Positive = 4
    learning_rate: Rate = 0.001
    weight_decay: Share = 1e-4
    noisy_weight: Weight = 0.04
    # With ten times this, a network takes unfamiliar noise for a sound to keep, and gains less.
    quiet_weight: Weight = 0.2
    quiet_speech_weight: Weight = 10
    shortfall_cost: Factor = 1.5
    kept_shortfall_cost: Factor = 3


class TwoEarSettings(DescentSettings):
    size: int = Field(32, ge=16, le=128, multiple_of=16)
    # The shipped model or model file whose gains it learns to correct
    denoiser: str = "denoiser-2"
    rounds: Positive = 1
    steps: Count = 12000
    warm_up_steps: Count = 0
    uses: Positive = 5
    learning_rate: Rate = 0.002
    weight_decay: Share = 1.5e-4
    noisy_weight: Weight = 0.1
    quiet_weight: Weight = 2
    quiet_speech_weight: Weight = 0
    shortfall_cost: Factor = 2
    kept_shortfall_cost: Factor = 6
