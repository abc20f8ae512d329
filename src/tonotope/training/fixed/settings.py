"""What the training of `fixed-K` can be told."""

from pydantic import Field

from tonotope.codecs.fixed.costs import Costs
from tonotope.plumbing.settings import Settings


class FixedSettings(Settings):
    # For the modes of one knot and of four. The rarer ones take half as many. In a step,
    # so many links each encode a few blocks, and the tables then learn from those.
    steps: int = Field(9000, ge=1)
    links: int = Field(40, ge=2, le=4096)
    learning_rate: float = Field(0.005, gt=0, le=1)
    weight_decay: float = Field(0.05, ge=0, le=1)
    # Sounds of four seconds, each on two random maps
    mixtures: int = Field(900, ge=1, le=20_000)
    costs: Costs = Costs()
    # The weights of the loss's terms, beside the encoder's own cost. The first two are for envelopes that swing about
    # the prediction, and bend from frame to frame, as much as the input's.
    liveliness_weight: float = Field(1.5, ge=0)
    roughness_weight: float = Field(4, ge=0)
    # For the cost of the prediction alone
    prediction_weight: float = Field(0.1, ge=0)
    # For a lossy receiver's error in level, and for any predictor's distance from the sender's. Higher values make
    # losses cheaper and a perfect link worse.
    lossy_weight: float = Field(4.5, ge=0)
    distance_weight: float = Field(0.2, ge=0)
