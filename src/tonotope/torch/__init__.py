"""ACE, losses and noisy scenes for PyTorch. They follow their input's device, and take padded batches."""

from tonotope.errors import require_extra

require_extra("torch", "torch")

from tonotope.torch.ace import ACE  # noqa: E402
from tonotope.torch.losses import LevelErrorLoss, VstoiLoss  # noqa: E402
from tonotope.torch.scenes import Clips, Scenes  # noqa: E402

__all__ = ["ACE", "Clips", "LevelErrorLoss", "Scenes", "VstoiLoss"]
