"""A payoff table: options down, states across, and maybe each state's probability."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.names import find, fold, resolve
from orebody.core.words import NUMBER, Format, exact, label, listing, quoted
from orebody.decisions.formulas import LARGEST, Formula
from orebody.decisions.layout import (
    Grid,
    chance_rows,
    may_name_chances,
    require_no_hidden_chances,
    without_workings,
)
from orebody.decisions.problem import Node, Problem
from orebody.decisions.rollback import Rolled, require_probabilities
from orebody.decisions.tree_file import MOST_NODES
from orebody.table.read import read_cells
from orebody.table.sources import files_of
from orebody.table.table import Table

_STATE = {"state", "states", "stateofnature", "statesofnature", "event", "outcome", "scenario"}
_PAYOFF = {"payoff", "profit", "cost", "value", "amount"}
_REMARKS = {"note", "notes", "remark", "remarks", "comment", "comments", "description"}


@dataclass(frozen=True, eq=False)
class Payoffs:
    name: str
    title: str  # of the decision
    options: list[str]
    states: list[str]
    values: Array  # by option and state
    probabilities: Array | None
    shown_as: Format
    notes: list[str]

    def given(self, stated: Mapping[str, str]) -> "Payoffs":
        """With these probabilities. One state that is not named takes the rest."""
        if not stated:
            return self
        own = np.full(len(self.states), np.nan)
        for name, text in stated.items():
            at = self.states.index(resolve(name, self.states, "state", self.name))
            own[at] = np.nan if fold(text) in ("rest", "therest") else _probability(text, name)
        return replace(self, probabilities=_completed(own, self.states, self.name))

    def as_in(self, rolled: Rolled) -> "Payoffs":
        """With the numbers of its own tree, after they were changed."""
        options = rolled.problem.root.children
        values = np.array([[rolled.value(each) for each in option.children] for option in options])
        return replace(
            self,
            values=values,
            probabilities=np.array(list(map(rolled.chance, options[0].children))),
        )

    def as_problem(self, minimizes: bool) -> Problem:
        """Without probabilities, every state is as likely."""
        count = len(self.states)
        chances = np.full(count, 1 / count) if self.probabilities is None else self.probabilities
        formulas, root = (
            [Formula.of(each) for each in chances.tolist()],
            Node((), "decision", self.title),
        )
        for option, row in zip(self.options, self.values.tolist(), strict=True):
            ends = [
                Node((option, state), "payoff", p=p, payoff=Formula.of(value))
                for state, p, value in zip(self.states, formulas, row, strict=True)
            ]
            root.children.append(Node((option,), "chance", "State", ends))
        return Problem(
            self.name, root, minimizes=minimizes, shown_as=self.shown_as, notes=self.notes
        )


def _probability(text: str, state: str) -> float:
    try:
        if not (formula := Formula.of(text)).names and np.isfinite(value := formula.value({})):
            return float(value)
    except ValueError:
        pass
    raise InputError(f"The probability of {state} cannot be {quoted(text)}. Write 0.6, 60% or 3/5.")


def _completed(own: Array, states: list[str], name: str) -> Array:
    if (
        len(missing := [state for state, each in zip(states, own, strict=True) if np.isnan(each)])
        > 1
    ):
        raise InputError(
            f"{listing(missing)} have no probability. Only one state can take the rest."
        )
    whole = np.where(np.isnan(own), max(1 - np.nansum(own), 0), own)
    require_probabilities(whole, states, f"the states of {name}")
    return np.asarray(whole / whole.sum())


def with_header(data: Data, common: Common) -> Table:
    """States may be named by numbers, such as a demand of 10, 20 or 30."""
    own: Any = {"header": True, **common} if files_of(data) else common
    table = load(data, own)
    return load(data, common) if files_of(data) and table.frame.width < 2 else table


def _column_of_names(table: Table) -> str:
    """The first, unless another is the only one that holds just words."""
    worded = [
        each.name
        for each in table.frame
        if each.dtype == pl.String
        and fold(each.name) not in _REMARKS
        and each.str.contains(r"^\s*\p{L}").fill_null(False).all()
    ]
    return worded[0] if len(worded) == 1 else table.frame.columns[0]


def grid_of(table: Table) -> tuple[Grid, Format]:
    if table.frame.width < 2 or table.frame.height * table.frame.width > MOST_NODES:
        if table.frame.width >= 2:
            raise LimitError(f"A payoff table may have {MOST_NODES:,} cells.")
        raise InputError(f"{table.name} needs a column of names, and then columns of numbers.")
    first = _column_of_names(table)
    columns = [name for name in table.names if name != first and fold(name) not in _REMARKS]
    if not columns:
        raise InputError(f"{table.name} has no column of numbers.")
    if table.frame[first].has_nulls() or table.frame[first].dtype.is_nested():
        raise InputError(f"Each row of {table.name} needs a name in its first column.")
    down = [label(each).strip() for each in table.frame[first]]
    if repeated := [each for at, each in enumerate(down) if each in down[:at]]:
        raise InputError(f"{quoted(repeated[0])} names two rows of {table.name}.")
    found = [_numbers(table, name, down) for name in columns]
    units = {unit for _, unit in found if unit.style == "currency"}
    return Grid(down, columns, np.column_stack([each for each, _ in found])), units.pop() if len(
        units
    ) == 1 else NUMBER


def _numbers(table: Table, name: str, down: list[str]) -> tuple[Array, Format]:
    """A row of percentages among amounts makes their column text, so those are read apart."""
    values = table.frame[name]
    if values.dtype.is_numeric() or not values.count():
        return table.finite(name).to_numpy(), table.format(name)
    if values.dtype != pl.String:
        raise InputError(f"Column {quoted(name)} holds no numbers.")
    is_chance, numbers = (
        pl.Series(list(map(may_name_chances, down))),
        np.full(len(down), np.nan),
    )
    cells = read_cells(values.clone().scatter(is_chance.arg_true(), None))
    is_read = cells.use(name).dtype.is_numeric()
    numbers[:] = cells.finite(name).to_numpy() if is_read else np.nan
    for at, text in enumerate(values):
        if (
            text
            and text.strip()
            and (is_chance[at] or not is_read)
            and fold(text) not in ("rest", "therest")
        ):
            one = read_cells(pl.Series(name, [text]))
            try:
                numbers[at] = (
                    one.use(name)[0]
                    if one.frame[name].dtype.is_numeric()
                    else _probability(text, name)
                )
            except InputError:
                raise InputError(
                    f"{quoted(down[at])} has {quoted(text)} under {name}, which is no number."
                ) from None
    return numbers, cells.format(name) if is_read else NUMBER


def read_payoffs(data: Data, common: Common, has_chances: bool = False) -> Payoffs:
    """`has_chances` says that the probabilities come from elsewhere."""
    table = _widened(with_header(data, common))
    table.require_rows(1, "A decision")
    (grid, shown_as), title = grid_of(table), _column_of_names(table)
    notes = [*table.notes]
    grid = without_workings(grid, notes)
    if fold(title) in _STATE or (chance_rows(grid.turned) and not chance_rows(grid)):
        grid, title = grid.turned, "Decision"
        notes.append("The states are taken to be the rows, and the options the columns.")
    stated = chance_rows(grid)
    rows = [at for at in range(len(grid.down)) if at not in stated]
    if not has_chances:
        require_no_hidden_chances(grid, stated)
    options, values = [grid.down[at] for at in rows], grid.cells[rows]
    if len(options) < 2:
        raise InputError(f"A decision needs at least two options, one in each row of {table.name}.")
    if len(unsound := np.argwhere(~(np.abs(values) <= LARGEST))):
        option, state = unsound[0]
        raise InputError(
            f"{quoted(options[option])} has no payoff under {quoted(grid.across[state])}."
        )
    chances = np.delete(grid.cells, rows, axis=0)
    given = _completed(chances[0], grid.across, table.name) if np.isfinite(chances).any() else None
    title = "Decision" if title == "column1" else title
    return Payoffs(table.name, title, options, grid.across, values, given, shown_as, notes)


def _widened(table: Table) -> Table:
    """From a row for each option and state."""
    frame = table.frame
    chances = [name for name in frame.columns[2:] if may_name_chances(name)]
    stated = frame.select(frame.columns[1], *chances[:1]) if frame.width == 4 and chances else None
    frame = frame if stated is None else frame.drop(chances[0])
    if frame.width != 3 or fold(frame.columns[2]) not in _PAYOFF or frame[:, 0].is_unique().all():
        return table
    option, state, payoff = frame.columns
    if (is_twice := frame[:, :2].is_duplicated()).any():
        first = frame.filter(is_twice).row(0)
        raise InputError(f"{quoted(first[0])} has two payoffs under {quoted(first[1])}.")
    frame = frame.with_columns(table.use(payoff))
    if stated is not None:
        own = stated.drop_nulls().unique(maintain_order=True)
        if not own[state].is_unique().all():
            raise InputError("A state has two probabilities. If the options change it, use a tree.")
        own = own.select(pl.lit("Probability").alias(option), state, pl.nth(1).alias(payoff))
        frame = pl.concat([frame, own], how="vertical_relaxed")
    wide = frame.cast({state: pl.String}).pivot(state, index=option, values=payoff)
    return Table(
        wide, table.name, table.notes, dict.fromkeys(wide.columns[1:], table.about(payoff))
    )


def with_history(payoffs: Payoffs, history: Data) -> Payoffs:
    """With each state's probability as its share of a table's rows."""
    table = load(history, {})
    for name in table.names:
        values = table.frame[name].drop_nulls()
        if values.dtype.is_nested() or not 0 < values.n_unique() <= 3 * len(payoffs.states):
            continue
        counts = values.value_counts(name=f"{name} rows")
        states = [find(label(each), payoffs.states) for each in counts[:, 0]]
        if None not in states:
            if counts.height == len(values) and any(
                each.dtype.is_numeric() for each in table.frame
            ):
                raise InputError(
                    f"{table.name} has each state once. --history needs a row for each past case. "
                    "For counts, write --probability STATE=18/20."
                )
            totals = np.bincount(
                [payoffs.states.index(str(each)) for each in states],
                counts[:, 1],
                len(payoffs.states),
            )
            shares = listing(
                f"{state} {exact(round(each / totals.sum(), 4))}"
                for state, each in zip(payoffs.states, totals, strict=True)
            )
            note = (
                f"The probabilities are the shares of {name} in {len(values):,} rows of "
                f"{table.name}: {shares}."
            )
            return replace(
                payoffs, probabilities=totals / totals.sum(), notes=[*payoffs.notes, note]
            )
    raise InputError(
        f"No column of {table.name} holds just the states {listing(map(quoted, payoffs.states))}."
    )
