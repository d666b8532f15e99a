"""What each kind of model has to show of its own: tables, charts, and the working."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import PERCENT, STRENGTH, Format, counted, figure
from orebody.mining.classifiers.bayes import NaiveBayes
from orebody.mining.classifiers.layers import Layers
from orebody.mining.classifiers.model import OnMatrix
from orebody.mining.classifiers.neighbors import Neighbors
from orebody.mining.classifiers.rule_list import RuleList
from orebody.mining.classifiers.tuning import Tuning
from orebody.models.fitted import Fitted
from orebody.models.problem import Problem
from orebody.models.reasons import value_text
from orebody.models.testing import Trial

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_EXAMPLES, _MOST_TABLES, _MOST_CLASSES = 5, 20, 8

_WORKING = {
    "neighbors": "A row gets the vote, or the mean, of the training rows at the least "
    "straight-line distance. A row that is as near as the last of them votes too.",
    "parzen": "Each training row is a unit that votes with the weight exp(−d² / 2b²), where d is "
    "its distance and b the bandwidth.",
    "bases": "k-means places the units. Each gives exp(−d² / 2b²), where d is a row's distance "
    "from it and b the bandwidth, and ridge regression weighs what they give.",
    "machine": "The boundary leaves the widest margin, at a cost C for each row that strays into "
    "it. Only the rows on or inside the margin, the support vectors, hold it in place. For an "
    "amount, the margin is a tube around the prediction.",
    "plane": "The boundary leaves the widest margin, at a cost C times the square of how far "
    "each row strays into it.",
    "layers": "Each hidden unit passes on its weighted sum where that is positive. The weights "
    "follow the slope of the loss, a few rows at a time (backpropagation), until it stops falling.",
    "forest": "Each tree learns from rows drawn with replacement, and tries a random few columns "
    "at each split. The answer is the mean of the trees.",
    "boost": "Each small tree learns what the trees before it got wrong, and a tenth of its answer "
    "is added to theirs.",
}


@dataclass
class Showing:
    tables: dict[str, Callable[[], pl.DataFrame]] = field(default_factory=dict)
    charts: dict[str, Callable[[], "Chart"]] = field(default_factory=dict)
    view: list[Callable[[], Block]] = field(default_factory=list)
    steps: Callable[[], list[Block]] = list


def showing_of(fitted: Fitted, example: Trial) -> Showing:
    """`example` has rows to work through, and a model that has not seen them if there is one."""
    shown = Showing(steps=lambda: [Block("The model", outline=fitted.outline())])
    if isinstance(fitted, NaiveBayes):
        shown.tables["probabilities"] = fitted.probabilities
        shown.steps = lambda: _bayes_working(fitted, example.held)
    elif isinstance(fitted, RuleList):
        shown.tables["rules"] = lambda: fitted.table
        shown.view.append(
            lambda: Block("Rules", "The first that fits a row answers.", table=fitted.table)
        )
        _add_tuning(shown, fitted.learned.tuning)
        text = (
            "Random lists breed by swapping rules, and mutate by changing conditions. A list is "
            "fitter when its rules make the classes less of a surprise with fewer conditions."
        )
        shown.steps = lambda: [Block("The evolution", text, outline=fitted.outline())]
    elif isinstance(fitted, OnMatrix):
        _add_core(shown, fitted, example)
    return shown


def _add_core(shown: Showing, fitted: OnMatrix, example: Trial) -> None:
    core, goal = fitted.core, fitted.goal
    if isinstance(example.fitted, OnMatrix) and isinstance(example.fitted.core, Neighbors):
        shown.tables["neighbors"] = lambda: _neighbors(example)
        shown.view.append(
            lambda: Block(
                "Some rows and their neighbors",
                table=_neighbors(example),
                formats={"distance": STRENGTH}
                | dict.fromkeys(["row", "neighbor"], Format("plain")),
                most_rows=10,
            )
        )
    if isinstance(core, Layers):

        def diagram() -> "Chart":
            from orebody.charts.learning import network

            names = (
                [goal.name] if goal.is_amount else [goal.names[at] for at in fitted.learned.present]
            )
            return network(core.weights, fitted.inputs, names)

        shown.charts["network"] = diagram
        shown.view.append(lambda: Block("The network", chart="network"))
    if fitted.learned.tuning:
        _add_tuning(shown, fitted.learned.tuning)

    def steps() -> list[Block]:
        table = shown.tables["tuning"]() if "tuning" in shown.tables else None
        losses = dict.fromkeys(["value", "held_out_loss", "training_loss"], Format(digits=4))
        return [Block("How it works", _WORKING.get(core.kind, ""), table=table, formats=losses)]

    shown.steps = steps


def _add_tuning(shown: Showing, tuning: Tuning) -> None:
    losses = {"held_out_loss": tuning.losses, "training_loss": tuning.own_losses}
    if len(tuning.values) < 2:
        return
    curve = pl.DataFrame({"value": tuning.values} | {k: v for k, v in losses.items() if len(v)})

    def chart() -> "Chart":
        from orebody.charts.learning import loss_curve

        return loss_curve(curve, tuning.setting, tuning.chosen)

    shown.tables["tuning"], shown.charts["tuning"] = lambda: curve, chart
    title = "The learning curve" if len(tuning.own_losses) else f"Choosing the {tuning.setting}"
    shown.view.append(lambda: Block(title, chart="tuning"))


def _neighbors(example: Trial) -> pl.DataFrame:
    fitted, held = example.fitted, example.held
    assert isinstance(fitted, OnMatrix)
    some = held.rows(np.arange(min(_EXAMPLES, len(held.outcomes))))
    found = fitted.neighbors(some.columns_of(fitted.features), len(some.outcomes))
    places = found["place"].to_numpy()
    own = {"row": some.row_numbers[places], "actual": some.goal.values(some.outcomes[places])}
    return pl.DataFrame(own).hstack(found.drop("place"))


def _bayes_working(fitted: NaiveBayes, rows: Problem) -> list[Block]:
    goal, present = fitted.goal, fitted.learned.present[:_MOST_CLASSES]
    names, count = [goal.names[at] for at in present], len(present)

    def block(title: str, text: str, labels: list[str], cells: list[list[str]]) -> Block:
        table = pl.DataFrame(
            [[label, *own] for label, own in zip(labels, cells, strict=True)], orient="row"
        )
        return Block(title, text, table=table, headings=["", *names])

    def fractions(counts: np.ndarray) -> list[list[str]]:
        totals = counts.sum(axis=0)
        return [
            [
                f"{figure(a)}/{figure(b)} = {a / b:.3f}" if b else ""
                for a, b in zip(row, totals, strict=True)
            ]
            for row in counts
        ]

    extra = int(fitted.learned.laplace)
    priors = [each for (each,) in fractions(fitted.learned.sizes[:, None] + extra)][:count]
    text = "Each count starts at one (Laplace's correction), so that no chance is zero." * extra
    blocks = [block(f"P({goal.name})", text, ["prior"], [priors])]
    for feature, part in list(zip(fitted.features, fitted.learned.parts, strict=True))[
        :_MOST_TABLES
    ]:
        title = f"P({feature.name} | {goal.name})"
        if part.kind == "curves":
            cells = [list(map(figure, each[:count])) for each in (part.means, part.deviations)]
            blocks.append(block(title, "A normal curve.", ["mean", "deviation"], cells))
        elif feature.members:
            cells = fractions(part.rows[:, :count] + extra)
            blocks.append(block(title, "", list(feature.members), cells))

    columns = [each[:1] for each in rows.columns_of(fitted.features)]
    logs = np.vstack([np.log(fitted.priors), *fitted.logs(columns)])[:, :count]
    pairs = zip(fitted.features, columns, strict=True)
    labels = ["prior", *(f"{f.name} = {value_text(f, column[0])}" for f, column in pairs)]
    factors = np.exp(np.vstack([logs, logs.sum(axis=0)]).clip(max=700))
    cells = [[figure(each if each > 1e-299 else 0, 4) for each in row] for row in factors]
    cells.append([PERCENT(each) for each in fitted.answer(columns, 1).estimates[0, present]])
    text = "The factors are multiplied, and the products scaled to add up to one. A blank is 1."
    hidden = len(fitted.features) - _MOST_TABLES
    text += f" The tables of {counted(hidden, 'more column')} are in `probabilities`." * (
        hidden > 0
    )
    return [*blocks, block("One row worked out", text, [*labels, "product", "probability"], cells)]
