"""Attitudes to risk. Each gives the sure gain that is worth as much as some uncertain ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import exact, quoted
from orebody.decisions.formulas import Formula


class Utility:
    """Neutral to risk. Gains are payoffs, or costs with their sign turned."""

    about = ""

    def of(self, gains: Array) -> Array:
        return gains

    def gain_for(self, utilities: Array) -> Array:
        return utilities

    def equivalent(self, gains: Array, chances: Array) -> Array:
        """Over the first axis. What has no chance of happening does not count, however bad."""
        terms = np.where(chances == 0, 0, chances * self.of(gains))
        total = terms.sum(axis=0)
        is_noise = np.abs(total) < 1e-14 * np.abs(terms).sum(axis=0)  # of terms that cancel
        return self.gain_for(np.where(is_noise, 0, total))


@dataclass(frozen=True)
class Exponential(Utility):
    tolerance: float  # below 0, it seeks risk

    @property
    def about(self) -> str:  # type: ignore[override]
        return f"exponential, with a risk tolerance of {exact(self.tolerance)}"

    def of(self, gains: Array) -> Array:
        return np.asarray(
            -np.sign(self.tolerance) * np.expm1(np.minimum(-gains / self.tolerance, 700))
        )

    def equivalent(self, gains: Array, chances: Array) -> Array:
        """Taken from the gain that weighs the most, so that no power overflows."""
        powers = np.where(chances == 0, -np.inf, -gains / self.tolerance)
        top = powers.max(axis=0)
        rest = (chances * np.expm1(powers - top)).sum(axis=0)
        return np.asarray(-self.tolerance * (top + np.log1p(rest)))


@dataclass(frozen=True)
class Logarithmic(Utility):
    wealth: float

    @property
    def about(self) -> str:  # type: ignore[override]
        return f"logarithmic, from a wealth of {exact(self.wealth)}"

    def of(self, gains: Array) -> Array:
        return np.asarray(np.log(np.where(gains > -self.wealth, gains + self.wealth, np.nan)))

    def gain_for(self, utilities: Array) -> Array:
        return np.asarray(np.exp(utilities) - self.wealth)


@dataclass(frozen=True, eq=False)
class Points(Utility):
    gains: Array
    utilities: Array

    about = "on straight lines between the given points"

    def of(self, gains: Array) -> Array:
        return _along(gains, self.gains, self.utilities)

    def gain_for(self, utilities: Array) -> Array:
        return _along(utilities, self.utilities, self.gains)


def _along(values: Array, known: Array, found: Array) -> Array:
    """The first and the last line go on beyond the points."""
    at = np.clip(np.searchsorted(known, values), 1, len(known) - 1)
    slopes = np.diff(found) / np.diff(known)
    return np.asarray(found[at] + (values - known[at]) * slopes[at - 1])


def utility_of(
    tolerance: float | None, wealth: float | None, points: Mapping[str, float], sign: int
) -> Utility:
    if (tolerance is not None) + (wealth is not None) + bool(points) > 1:
        raise InputError(
            "--risk-tolerance, --wealth and --utility each set the utility. Choose one."
        )
    if tolerance is not None:
        if abs(tolerance) < 1e-30:
            raise InputError("--risk-tolerance cannot be 0. A large one is nearly neutral to risk.")
        return Exponential(tolerance)
    if wealth is not None:
        return Logarithmic(wealth)
    if not points:
        return Utility()
    gains, utilities = np.array(
        sorted((sign * _amount(text), each) for text, each in points.items())
    ).T
    if len(gains) < 2 or (np.diff(gains) <= 0).any() or (np.diff(utilities) <= 0).any():
        better = "lower cost" if sign < 0 else "higher payoff"
        raise InputError(
            f"--utility needs two points or more, and a higher utility for a {better}."
        )
    return Points(gains, utilities)


def _amount(text: str) -> float:
    try:
        return float(Formula.of(text).value({}))
    except (ValueError, KeyError):
        raise InputError(
            f"--utility takes PAYOFF=UTILITY, and {quoted(text)} is no payoff."
        ) from None
