"""What an experiment file can say. `experiment.toml.jinja` explains each key."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from tonotope.codecs.link import Link
from tonotope.maps import StrategyName
from tonotope.models.shipped import DEFAULTS_BY_VERSION
from tonotope.plumbing.settings import AnyCase, Settings
from tonotope.vocoders.settings import Vocoder

FORMAT_VERSION = max(DEFAULTS_BY_VERSION)
QUIET = "quiet"


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if repeated := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"{repeated[0]!r} stands twice")
    return values


Name = Annotated[str, BeforeValidator(_as_text), Field(min_length=1, max_length=80)]
Snr = Annotated[Annotated[float, Field(ge=-40, le=60)] | Literal["quiet"], AnyCase]
Snrs = Annotated[tuple[Snr, ...], Field(min_length=1, max_length=30), AfterValidator(_distinct)]


class Procedure(Settings):
    training_rounds: int = Field(2, ge=0, le=100)
    presentations: int = Field(10, ge=1, le=1000)
    plays: int = Field(3, ge=1, le=10)
    pause_s: float = Field(0.3, ge=0, le=10)
    break_every_min: float = Field(8, gt=0)
    sitting_min: float = Field(50, gt=0)


class Noise(Settings):
    file: str | None = None
    snrs_db: Snrs = (QUIET,)  # type: ignore[assignment]
    lead_in_s: float = Field(1, ge=0, le=10)


class Block(Settings):
    name: Name
    question: str = "What did you hear?"
    recordings: str
    training_recordings: str | None = None
    labels: Annotated[tuple[Name, ...], AfterValidator(_distinct)] | None = None


class _Processing(Settings):
    name: Name
    unprocessed: bool = False
    strategy: Annotated[StrategyName, AnyCase] | None = None
    map: str | None = None
    denoise: bool | str = False
    codec: str | None = None
    snrs_db: Snrs | None = None

    @model_validator(mode="after")
    def _check_unprocessed(self) -> Self:
        processing = self.model_dump(exclude_defaults=True, exclude={"name", "unprocessed", "snrs_db"})
        if self.unprocessed and processing:
            raise ValueError(f"the condition {self.name!r} is unprocessed, so it cannot have {next(iter(processing))}")
        return self


if TYPE_CHECKING:
    ConditionKeys = _Processing
else:
    # One of [[conditions]]. The link's and the vocoder's keys are declared with their types.
    _keys = {key: (field.annotation, field) for kind in (Link, Vocoder) for key, field in kind.flat_fields().items()}
    ConditionKeys = create_model("ConditionKeys", __base__=_Processing, **_keys)


class Design(Settings):
    # It also says which shipped models the defaults mean.
    format_version: int = Field(1, ge=1, le=FORMAT_VERSION)
    title: str = "Listening test"
    seed: int = Field(0, ge=0)
    procedure: Procedure = Procedure()
    noise: Noise = Noise()
    blocks: tuple[Block, ...] = Field(min_length=1, max_length=50)
    conditions: tuple[ConditionKeys, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _distinct(tuple(block.name for block in self.blocks))
        _distinct(tuple(condition.name for condition in self.conditions))
        if self.noise.file is None and any(snr != QUIET for _, snr in self.cells):
            raise ValueError("snrs_db needs a noise: give its file under [noise]")
        return self

    @property
    def cells(self) -> list[tuple[str, float | str]]:
        """Each condition's name with each of its SNRs."""
        return [(c.name, snr) for c in self.conditions for snr in c.snrs_db or self.noise.snrs_db]
