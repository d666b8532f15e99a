"""Choosing among terms: stepwise by BIC, or by a ridge or lasso penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orebody.mining.regression.factor import spreads_of
from orebody.mining.regression.losses import (
    Descent,
    Local,
    Logits,
    Loss,
    descend,
    gains,
    newton,
    solved,
)
from orebody.mining.regression.terms import Design, Group, is_within
from orebody.models.goal import Array
from orebody.models.solvers import unsettled_allowed

_FAINT = 1e-4  # a prior that only keeps a separating term finite while terms are chosen
_VERIFIED = 3  # of the moves that promise most
_LASSO_PATH = 10.0 ** -np.arange(0, 4.1, 0.25)
_RIDGE_PATH = 10.0 ** np.arange(2, -5.1, -0.5)


class Move(NamedTuple):
    action: str
    group: Group
    bic: float


@dataclass(frozen=True, eq=False)
class Standard:
    """Coefficients as those of plain terms scaled to a deviation of one, which penalties weigh."""

    design: Design
    triangle: Array
    outputs: int

    @cached_property
    def is_slope(self) -> Array:
        return np.tile(np.arange(len(self.design)) > 0, self.outputs)

    @cached_property
    def forth(self) -> Array:
        spreads = spreads_of(self.design, self.triangle)
        # A term that is constant in these rows is scaled by its size, so that rounding stays small.
        levels = np.abs(self.triangle[0, : len(spreads)] / self.triangle[0, 0]).clip(1)
        usable = np.where(spreads > 1e-140, spreads, levels)
        return np.kron(np.eye(self.outputs), usable[:, None] * self.design.expansion)

    @cached_property
    def centered(self) -> tuple[Array, Array]:
        """As `forth`, and back, but with the intercept left where no offset can swamp the rest."""
        forth = np.where(self.is_slope[:, None], self.forth, np.eye(len(self.forth)))
        return forth, np.linalg.inv(forth)

    def prior(self, strengths: Array | float) -> Array:
        return np.asarray(self.forth.T * (strengths * self.is_slope) @ self.forth)

    @cached_property
    def steps(self) -> Array:
        """In deviations, a change of like size in each term: a dummy's 0 to 1, or else two."""
        return np.asarray(
            np.where(np.tile(self.design.is_dummy, self.outputs), 1 / self.forth.diagonal(), 2)
        )


def stepwise(loss: Loss, standard: Standard) -> tuple[list[int], list[Move]]:
    """From no terms, the one addition or removal that lowers BIC most, until none does."""
    design, prior = standard.design, standard.prior(_FAINT * isinstance(loss, Logits))
    places = {
        group: (np.arange(loss.outputs)[:, None] * len(design) + terms).ravel()
        for group, terms in design.groups.items()
    }
    needs = {
        group: {each for each in places if len(group) > 1 and is_within(each, group)}
        for group in places
    }
    # Among more terms than rows, some fit by luck, so each costs more (Chen and Chen, 2008).
    price = np.log(loss.size) + 2 * np.log(len(design)) * (len(design) >= loss.size)

    def free(groups: set[Group]) -> Array:
        return np.sort(np.concatenate([places[each] for each in groups]))

    def fitted(groups: set[Group], start: Array) -> tuple[float, Descent]:
        inside = free(groups)
        found = newton(loss, start * np.isin(np.arange(len(start)), inside), prior, inside)
        return loss.deviance(found.local.value) + price * len(inside), found

    chosen: set[Group] = {()}
    bic, best = fitted(chosen, np.zeros(len(prior)))
    moves = [Move("start", (), bic)]
    while True:
        inside, room = free(chosen), loss.size * loss.outputs - 1
        # A term brings along those within it, which alone may be of no use.
        joining = {g: (needs[g] | {g}) - chosen for g in places if g not in chosen}
        changes = {g: own for g, own in joining.items() if len(inside) + len(free(own)) < room}
        falls = dict(
            zip(changes, gains(best.local, inside, [*map(free, changes.values())]), strict=True)
        )
        variance = solved((best.local.curve + prior)[np.ix_(inside, inside)], np.eye(len(inside)))
        for group in (g for g in places if g and g in chosen):
            if not any(group in needs[other] for other in chosen):
                own, size = inside.searchsorted(places[group]), best.coefficients[places[group]]
                changes[group] = {group}
                falls[group] = -float(size @ solved(variance[np.ix_(own, own)], size)) / 2
        promised = {
            group: loss.deviance(best.local.value - fall)
            + price * len(free(changes[group])) * (-1 if group in chosen else 1)
            for group, fall in falls.items()
        }
        tried = {
            group: fitted(chosen ^ changes[group], best.coefficients)
            for group in sorted(promised, key=promised.__getitem__)[:_VERIFIED]
        }
        group = min(tried, key=lambda each: tried[each][0], default=())
        if not group or tried[group][0] > bic - 1e-6:
            return sorted(at for each in chosen for at in design.groups[each]), moves
        (bic, best), chosen = tried[group], chosen ^ changes[group]
        moves.append(Move("add" if group in chosen else "remove", group, bic))


@dataclass(frozen=True, eq=False)
class Penalized:
    """The mean loss, plus a penalty times Σ|b| for the lasso, or Σb²/2 for ridge."""

    loss: Loss
    standard: Standard
    is_lasso: bool

    @cached_property
    def _bare(self) -> Descent:
        is_slope = self.standard.is_slope
        return newton(self.loss, np.zeros(len(is_slope)), free=np.flatnonzero(~is_slope))

    def penalties(self) -> Array:
        """From one that leaves next to nothing, down."""
        if not self.is_lasso:
            return _RIDGE_PATH
        pulls = np.abs(self._bare.local.slope @ self.standard.centered[1])[self.standard.is_slope]
        return np.asarray(max(pulls.max(initial=0), 1e-200) / self.loss.size * _LASSO_PATH * 1.001)

    def ridge(self, strength: float) -> Array:
        """A rare member's dummy is held as firmly as a common one's, though it varies less."""
        return self.standard.prior(strength * (self.standard.steps / 2) ** 2)

    def path(self, penalties: Array) -> Iterator[Descent]:
        found = self._bare
        for strength in penalties * self.loss.size:
            if self.is_lasso:
                found = descend(self.loss, found.coefficients, *self._lasso(strength))
            else:
                found = newton(self.loss, found.coefficients, self.ridge(strength))
            yield found

    def _lasso(
        self, strength: float
    ) -> tuple[Callable[[Array, Local], Array], Callable[[Array], float]]:
        from sklearn.linear_model import lasso_path

        (forth, back), is_slope = self.standard.centered, self.standard.is_slope
        order, fixed = np.argsort(is_slope, kind="stable"), int((~is_slope).sum())

        # Squares take one step, which must be exact; logits take another if it was not.
        most_passes = 500 if isinstance(self.loss, Logits) else 100_000

        def step_from(point: Array, local: Local) -> Array:
            """The loss near the point is a sum of squares, whose first rows fit the intercepts."""
            now, curve = (forth @ point)[order], (back.T @ local.curve @ back)[np.ix_(order, order)]
            root = np.linalg.cholesky(
                curve + np.eye(len(curve)) * (1e-11 * curve.max(initial=0) + 1e-12)
            ).T
            aim = root @ now - np.linalg.solve(root.T, (local.slope @ back)[order])
            if rows := len(now) - fixed:
                with unsettled_allowed():
                    now[fixed:] = lasso_path(
                        root[fixed:, fixed:],
                        aim[fixed:],
                        alphas=[strength / rows],
                        coef_init=now[fixed:].copy(),
                        tol=1e-12,
                        max_iter=min(most_passes, max(200, 50_000_000 // rows**2)),
                    )[1][:, 0]
            rest = aim[:fixed] - root[:fixed, fixed:] @ now[fixed:]
            now[:fixed] = np.linalg.solve(root[:fixed, :fixed], rest)
            return np.asarray(back[:, order] @ now - point)

        return step_from, lambda point: strength * float(np.abs(forth @ point) @ is_slope)
