"""What the rows and columns of a payoff table are: payoffs, probabilities, or somebody's sums."""

import re
from dataclasses import dataclass

import numpy as np

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import listing, quoted

_SURELY_CHANCES = re.compile(r"probs?|.*probabilit(y|ies).*|likelihoods?")
_MAYBE_CHANCES = re.compile(r"pr?|p ?\(.*|priors?|chances?|weights?")
_WORKED_OUT = re.compile(
    r"(row |column )?(total|sum)|em?v|eol|expected (monetary value|value|payoff|profit|cost)"
    r"|(row|column) (min|max|mean|average)\w*|maximax|maximin|minimax.*|laplace|hurwicz.*"
)
_EXTREME = re.compile(r"min|max|minimum|maximum|best|worst")
_COUNTER = re.compile(r"no|nr|#|id|number|index")


@dataclass(frozen=True, eq=False)
class Grid:
    """Numbers with a name for each row and column."""

    down: list[str]
    across: list[str]
    cells: Array  # NaN for a blank

    @property
    def turned(self) -> "Grid":
        return Grid(self.across, self.down, self.cells.T)

    def without(self, rows: list[int]) -> "Grid":
        down = [name for at, name in enumerate(self.down) if at not in rows]
        return Grid(down, self.across, np.delete(self.cells, rows, axis=0))


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ").strip(" .:")


def may_name_chances(name: str) -> bool:
    return any(each.fullmatch(_plain(name)) for each in (_SURELY_CHANCES, _MAYBE_CHANCES))


def chance_rows(grid: Grid) -> list[int]:
    """A row named P may be an option, so there its numbers decide."""
    return [
        at
        for at, (name, row) in enumerate(zip(grid.down, grid.cells, strict=True))
        if _SURELY_CHANCES.fullmatch(_plain(name))
        or (may_name_chances(name) and not (np.abs(row) > 1).any())
    ]


def require_no_hidden_chances(grid: Grid, stated: list[int]) -> None:
    if stated or np.nanmax(np.abs(grid.cells), initial=0) < 10:
        return
    for each in (grid, grid.turned):
        for name, row in zip(each.down, each.cells, strict=True):
            if ((row > 0) & (row < 1)).all() and abs(row.sum() - 1) < 1e-3:
                raise InputError(
                    f"{quoted(name)} could be payoffs or probabilities. If it is the "
                    "probabilities, name it Probability; if not, give --probability."
                )


def without_workings(grid: Grid, notes: list[str]) -> Grid:
    left = []
    for is_left in (_is_working, _is_working, _is_extreme, _is_extreme):  # rows, then columns
        named = [at for at in range(len(grid.down)) if is_left(grid, at)]
        left += [grid.down[at] for at in named]
        grid = grid.without(named).turned
    if left:
        notes.append(f"Left out {listing(map(quoted, left))}, as no option or state.")
    return grid


def _is_working(grid: Grid, at: int) -> bool:
    name, numbers = _plain(grid.down[at]), grid.cells[at][~np.isnan(grid.cells[at])]
    is_counter = _COUNTER.fullmatch(name) and (numbers == np.arange(1, len(numbers) + 1)).all()
    return bool(is_counter or _WORKED_OUT.fullmatch(name))


def _is_extreme(grid: Grid, at: int) -> bool:
    """Best may name a state, so it counts only if it repeats the extremes of the plain rows."""
    if not _EXTREME.fullmatch(_plain(grid.down[at])):
        return False
    odd = [place for place, name in enumerate(grid.down) if _EXTREME.fullmatch(_plain(name))]
    others, own = grid.without([*odd, *chance_rows(grid)]).cells, grid.cells[at]
    return len(others) > 1 and any(
        ((pick.reduce(others) == own) | np.isnan(own)).all() for pick in (np.fmax, np.fmin)
    )
