"""What the denoiser's training can be told. Importing this needs no JAX."""

from pydantic import Field

from tonotope.plumbing.settings import Settings


class DenoiserSettings(Settings):
    size: int = Field(128, ge=16, le=256, multiple_of=16)
    # Mixtures are drawn afresh as training goes, a pool of this size at a time.
    mixtures: int = Field(1200, ge=1, le=20_000)
    batch_size: int = Field(32, ge=1, le=1024)
    steps: int = Field(16_000, ge=0)
    # The first of those, which are at the full learning rate and leave selection out of the loss
    warm_up_steps: int = Field(3939, ge=0)
    learning_rate: float = Field(0.0015, gt=0, le=1)
    # The share of itself that each weight loses in a step
    weight_decay: float = Field(1.5e-4, ge=0, lt=1)
    # The weights of the loss's terms, beside that of the correlation over time
    extended_share: float = Field(0.4, ge=0)
    noisy_weight: float = Field(0.1, ge=0)
    quiet_weight: float = Field(2, ge=0)
    # How many times as much it costs to fall short of the wanted sound's level as to exceed it
    shortfall_cost: float = Field(2, ge=1)
    # The model's default for `denoise_limit_db`. Training does not depend on it.
    limit_db: float = Field(24, ge=0)
