"""What the training of `relay-K` can be told."""

from pydantic import Field

from tonotope.codecs.relay.costs import Costs
from tonotope.plumbing.settings import Settings


class RelaySettings(Settings):
    # A shipped relay codec or a model file, to continue from
    start_from: str | None = None
    steps: int = Field(28_000, ge=1)
    learning_rate: float = Field(0.004, gt=0, le=1)
    # A second stage holds long words, and bands far under the base level, to recovery too.
    recovery_steps: int = Field(5000, ge=1)
    recovery_learning_rate: float = Field(0.0015, gt=0, le=1)
    # Four-second patterns, each on its own random map. They are replaced as training goes.
    patterns: int = Field(1200, ge=1, le=20_000)
    costs: Costs = Costs()
    border_width: float = Field(0.06, gt=0)
    negligible_cost: float = Field(0.01, gt=0)
    liveliness_weight: float = Field(1.2, ge=0)
    # On the prediction alone, which stands in for a lost word
    mean_weight: float = Field(0.1, ge=0)
    # On the decoders that lose packets or join late: their cost, and their distance from the sender's estimate
    impaired_weight: float = Field(0.5, ge=0)
    recovery_weight: float = Field(1.2, ge=0)
    recovery_s: float = Field(0.018, gt=0)
