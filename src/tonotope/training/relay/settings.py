"""What the training of `relay-K` can be told."""

from pydantic import Field

from tonotope.codecs.relay.costs import Costs
from tonotope.plumbing.settings import Settings


class RelaySettings(Settings):
    # A shipped relay codec or a model file, to continue from
    start_from: str | None = None
    # The first stage learns to code, on a perfect link. The second also learns to get over losses, which is slower.
    steps: int = Field(18_000, ge=0)
    learning_rate: float = Field(0.004, gt=0, le=1)
    recovery_steps: int = Field(8000, ge=1)
    recovery_learning_rate: float = Field(0.0015, gt=0, le=1)
    # Without it, the weights wander until receivers diverge.
    weight_decay: float = Field(0.06, ge=0, le=1)
    # Each step runs so many links side by side.
    links: int = Field(32, ge=2, le=4096)
    # For the encoders' threads and for the processes that draw sounds. The result does not depend on it.
    workers: int = Field(1, ge=1, le=256)
    costs: Costs = Costs()
    border_width: float = Field(0.06, gt=0)
    negligible_cost: float = Field(0.01, gt=0)
    liveliness_weight: float = Field(1.2, ge=0)
    # On the prediction alone, which stands in for a lost codeword
    mean_weight: float = Field(0.1, ge=0)
    # On the receivers that lose packets, and on any that stays far from its sender for too long. At 1.5 and 0.15,
    # receivers diverge.
    lossy_weight: float = Field(4, ge=0)
    recovery_weight: float = Field(0.5, ge=0)
    recovery_s: float = Field(0.018, gt=0)
