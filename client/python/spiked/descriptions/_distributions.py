"""Random first values. Each is an expression, so the daemon draws them and no array travels."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import ClassVar

from spiked._arguments import real
from spiked.errors import InvalidError


@dataclass(frozen=True)
class Distribution:
    """The base of all distributions. `str` gives the expression."""

    _expression: ClassVar[str]
    _needs: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, real(getattr(self, field.name), field.name))
        if not self._is_valid():
            raise InvalidError(f"{self!r} needs {self._needs}")

    def _is_valid(self) -> bool:
        raise NotImplementedError

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    def __str__(self) -> str:
        return self._expression.format(**vars(self))


@dataclass(frozen=True)
class Uniform(Distribution):
    low: float
    high: float

    _expression = "uniform({low!r}, {high!r})"
    _needs = "finite bounds, in order"

    def _is_valid(self) -> bool:
        return -math.inf < self.low <= self.high < math.inf

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Normal(Distribution):
    """A value outside `low` to `high` is drawn again."""

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    _expression = "normal({mean!r}, {sd!r}, {low!r}, {high!r})"
    _needs = "a finite mean, an sd of 0 or more, and bounds in order"

    def _is_valid(self) -> bool:
        return math.isfinite(self.mean) and 0 <= self.sd < math.inf and self.low < self.high

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class LogNormal(Distribution):
    """Its logarithm is normal, with the mean `mu` and the deviation `sigma`."""

    mu: float
    sigma: float

    _expression = "exp(normal({mu!r}, {sigma!r}))"
    _needs = "a finite mu and a sigma of 0 or more"

    def _is_valid(self) -> bool:
        return math.isfinite(self.mu) and 0 <= self.sigma < math.inf


@dataclass(frozen=True)
class Exponential(Distribution):
    mean: float

    _expression = "{mean!r} * exponential()"
    _needs = "a mean above 0"

    def _is_valid(self) -> bool:
        return 0 < self.mean < math.inf


@dataclass(frozen=True)
class Gamma(Distribution):
    shape: float
    scale: float

    _expression = "{scale!r} * gamma({shape!r})"
    _needs = "a shape and a scale above 0"

    def _is_valid(self) -> bool:
        return 0 < self.shape < math.inf and 0 < self.scale < math.inf
