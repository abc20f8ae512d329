"""What every metric gives: sums that pool over recordings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Literal, Self


@dataclass(frozen=True)
class Sums(ABC):
    """Counts and sums, which start at 0. Add several to pool them, which drops the fields with `compare=False`."""

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self) if field.compare]
        return type(self)(**{name: getattr(self, name) + getattr(other, name) for name in names})

    def __radd__(self, zero: Literal[0]) -> Self:
        """For `sum`."""
        return self

    @abstractmethod
    def measures(self) -> dict[str, float | None]:
        """A measure of nothing is None."""


def ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
