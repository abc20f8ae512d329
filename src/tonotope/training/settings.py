"""What each kind of training can be told. Importing this needs no JAX."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tonotope.errors import ModelError
from tonotope.plumbing.settings import Settings
from tonotope.training.denoiser.settings import DenoiserSettings, TwoEarSettings
from tonotope.training.fixed.settings import FixedSettings
from tonotope.training.model_name import ModelName

Size = Annotated[int, Field(ge=1, le=1024)]
Count = Annotated[int, Field(ge=1, le=20_000)]
Steps = Annotated[int, Field(ge=0)]
Rate = Annotated[float, Field(gt=0, le=1)]


class DaeSettings(Settings):
    """The defaults are the paper's Table II and section II-H, but for what `DAE_RECIPES["literal"]` has."""

    recipe: Literal["default", "paper", "literal"] = "paper"
    hidden: tuple[Size, ...] = (30, 14)
    latents: Size = 5
    off_input: float = Field(-0.3, ge=-1, lt=0)
    files: Count = 100
    # Eq. 1 under Adam
    epochs: Steps = 500
    batch_size: Count = 128
    alpha: float = Field(0.03, gt=0, lt=1)
    learning_rate: Rate = 0.0016
    # The differentiable VSTOI on varied mixtures, which the paper does not have
    vstoi_steps: Steps = 0
    mixtures: Count = 2000
    # Eq. 2, Kiefer-Wolfowitz
    steps: Steps = 7000
    kw_stability: float = Field(11337, ge=0)  # the paper's A
    kw_perturbation: Rate = 0.0129  # the paper's c
    # The files are dealt among this many random directions in each step.
    kw_directions: Count = 100
    kw_even_axes: bool = True


# What each recipe changes
DAE_RECIPES: dict[str, dict[str, Any]] = {
    "default": {"off_input": -0.1, "alpha": 0.46834, "epochs": 20, "vstoi_steps": 8000, "steps": 0},
    "paper": {},
    "literal": {"off_input": -1.0, "alpha": 0.46834, "kw_directions": 1, "kw_even_axes": False},
}


class CisfSettings(Settings):
    """Sizes and stopping rules are the paper's. Of several pairs of `hidden` sizes, the best on dev is kept."""

    hidden: tuple[tuple[Size, Size], ...] = Field(((8, 24),), min_length=1)
    files: Count = 180
    # Squared error is largest at low SNR, so high ones must come more often for the network to spare them.
    snrs_db: tuple[float, ...] = Field((0, 5, 10, 10, 15, 15), min_length=1)
    # The network sees its normalised inputs to this power. Its targets stay plain amplitudes.
    input_exponent: Rate = 0.5
    learning_rate: Rate = 0.02
    # The three stopping rules
    epochs: int = Field(700, ge=1)
    min_gradient: float = Field(1e-6, ge=0)
    min_error: float = Field(1e-5, ge=0)
    # Keep the epoch that is best on dev instead of the last
    generalisation_peak: bool = False


_SETTINGS_OF_FAMILY: dict[str, type[Settings]] = {
    "vq-dae": DaeSettings,
    "sq-dae": DaeSettings,
    "msq-dae": DaeSettings,
    "denoiser": DenoiserSettings,
    "two-ear-denoiser": TwoEarSettings,
    "cisf": CisfSettings,
    "fixed": FixedSettings,
}
_BIT_RANGES = {"vq-dae": (1, 18), "sq-dae": (1, 62), "msq-dae": (1, 62), "fixed": (8, 24)}
_SUPERSEDED_FAMILIES = ("stream", "relay")


def parse_name(text: str) -> ModelName:
    family, _, bits = text.lower().rpartition("-")
    if text.lower() in ("denoiser", "two-ear-denoiser", "cisf"):
        return ModelName(text.lower())
    if family in _SUPERSEDED_FAMILIES:
        raise ModelError(f"{text} is superseded: its shipped weights still work, but only Tonotope 0.2.0 can train it")
    if family not in _BIT_RANGES or not bits.isdecimal():
        raise ModelError(
            f"cannot train {text!r}; choose fixed-K, vq-dae-B, sq-dae-B, msq-dae-B, denoiser, two-ear-denoiser or cisf"
        )
    fewest, most = _BIT_RANGES[family]
    if not fewest <= int(bits) <= most:
        raise ModelError(f"{text}: {family} takes {fewest} to {most} bits")
    return ModelName(family, int(bits))


def settings_for(names: list[ModelName], changes: dict[str, Any]) -> Settings:
    kind, *others = {_SETTINGS_OF_FAMILY[name.family] for name in names}
    if others:
        raise ModelError("only codecs of one kind can be trained together")
    if kind is not DaeSettings:
        # CISF's one recipe is its paper's.
        if changes.get("recipe") == "default" or (kind is CisfSettings and changes.get("recipe") == "paper"):
            changes = {key: value for key, value in changes.items() if key != "recipe"}
        return kind(**changes)
    changes = {"recipe": "default"} | changes
    settings = DaeSettings(**DAE_RECIPES.get(str(changes["recipe"]), {}) | changes)
    for name in names:
        if name.family != "vq-dae" and (name.bits % settings.latents or name.bits > 12 * settings.latents):
            raise ModelError(f"{name}: the bits must be a multiple of the {settings.latents} latents, at most 12 each")
    return settings
