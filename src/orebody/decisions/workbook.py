"""A decision as a spreadsheet whose formulas work: change a yellow cell, and the choice follows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_range_abs, xl_rowcol_to_cell

from orebody.decisions.criteria import Criteria
from orebody.decisions.formulas import Formula
from orebody.decisions.problem import Node
from orebody.decisions.rollback import Rolled
from orebody.decisions.utility import Utility

_NUMBERS = "#,##0.00"


class _Sheet:
    """Each formula is stored with its value, for programs that do not work formulas out."""

    def __init__(self, book: Any) -> None:
        self.sheet = book.add_worksheet("Decision")
        self.sheet.set_column(0, 0, 34)
        self.sheet.set_column(1, 200, 17)
        self._bold, self._number = (
            book.add_format({"bold": True}),
            book.add_format({"num_format": _NUMBERS}),
        )
        self._input = book.add_format({"bg_color": "#FFF6D5", "num_format": "#,##0.00##"})

    def texts(self, row: int, column: int, texts: Sequence[str], is_bold: bool = False) -> None:
        for at, text in enumerate(texts):
            self.sheet.write_string(row, column + at, text, self._bold if is_bold else None)

    def given(self, row: int, column: int, value: float) -> None:
        self.sheet.write_number(row, column, value, self._input)

    def formula(self, row: int, column: int, formula: str, value: object) -> None:
        self.sheet.write_formula(row, column, f"={formula}", self._number, value)


def _cell(row: int, column: int) -> str:
    return str(xl_rowcol_to_cell(row, column, row_abs=True, col_abs=True))


def write_table(book: Any, criteria: Criteria) -> None:
    """From the top: payoffs and probabilities, regrets, each option's scores, the choices."""
    out, own, minimizes = _Sheet(book), criteria.payoffs, criteria.problem.minimizes
    count, width = own.values.shape
    best, worst = ("MIN", "MAX") if minimizes else ("MAX", "MIN")
    regrets, scores, choices = count + 6, 2 * count + 8, 3 * count + 10

    def across(row: int) -> str:
        return str(xl_range_abs(row, 1, row, width))

    def down(row: int, column: int) -> str:
        return str(xl_range_abs(row, column, row + count - 1, column))

    out.texts(0, 0, [own.title, *own.states], True)
    for at, (option, row) in enumerate(zip(own.options, own.values.tolist(), strict=True)):
        out.texts(1 + at, 0, [option])
        for state, value in enumerate(row):
            out.given(1 + at, 1 + state, value)
    chances, alpha = across(count + 1), _cell(count + 3, 1)
    if own.probabilities is not None:
        out.texts(count + 1, 0, ["Probability"], True)
        for state, value in enumerate(own.probabilities[:-1].tolist()):
            out.given(count + 1, 1 + state, value)
        others = xl_range_abs(count + 1, 0, count + 1, width - 1)
        out.formula(count + 1, width, f"1-SUM({others})", float(own.probabilities[-1]))
        out.formula(
            count + 1, width + 1, f'IF(MIN({chances})<-1E-9,"A probability is below 0","")', ""
        )
    out.texts(count + 3, 0, ["Optimism α"], True)
    out.given(count + 3, 1, criteria.alpha)

    out.texts(regrets - 1, 0, ["Regret", *own.states], True)
    for at, option in enumerate(own.options):
        out.texts(regrets + at, 0, [option])
        for state in range(width):
            out.formula(
                regrets + at,
                1 + state,
                f"ABS({best}({down(1, 1 + state)})-{_cell(1 + at, 1 + state)})",
                criteria.regrets[at, state],
            )
    out.texts(scores - 1, 0, ["Option", *(each.name for each in criteria.all)], True)
    for at, option in enumerate(own.options):
        row, regret = across(1 + at), across(regrets + at)
        formulas = (
            f"{best}({row})",
            f"{worst}({row})",
            f"MAX({regret})",
            f"{alpha}*{best}({row})+(1-{alpha})*{worst}({row})",
            f"AVERAGE({row})",
            f"SUMPRODUCT({row},{chances})",
            f"SUMPRODUCT({regret},{chances})",
        )
        out.texts(scores + at, 0, [option])
        for column, (formula, each) in enumerate(zip(formulas, criteria.all, strict=False), 1):
            out.formula(scores + at, column, formula, each.values[at])
    out.texts(choices - 1, 0, ["Criterion", "Choice", "Value"], True)
    for at, each in enumerate(criteria.all):
        scored, first = down(scores, 1 + at), each.best[0]
        out.texts(choices + at, 0, [each.name])
        out.formula(
            choices + at,
            1,
            f"INDEX({down(scores, 0)},MATCH({_cell(choices + at, 2)},{scored},0))",
            own.options[first],
        )
        out.formula(
            choices + at, 2, f"{'MAX' if each.sense > 0 else 'MIN'}({scored})", each.values[first]
        )
    if own.probabilities is not None:
        out.texts(choices + 7, 0, ["value of perfect information"])
        out.formula(choices + 7, 2, _cell(choices + 6, 2), criteria.all[6].values.min())


def write_tree(book: Any, rolled: Rolled) -> None:
    """The variables, then a row for each node. The branches of a node lie together."""
    out, problem = _Sheet(book), rolled.problem
    variables = {
        name: own
        if own.formula
        else own._replace(formula=Formula.of(float(rolled.variables[name].mean())), draws=None)
        for name, own in problem.variables.items()
    }
    plain = Rolled(replace(problem, variables=variables), Utility())
    rows = {name: 2 + at for at, name in enumerate(variables)}

    def put(row: int, column: int, formula: Formula | None) -> None:
        value = float(np.mean(formula.value(plain.variables))) if formula else 0.0
        if formula and formula.names:
            out.formula(
                row, column, formula.for_spreadsheet(lambda name: _cell(rows[name], 1)), value
            )
        else:
            out.given(row, column, value)

    limits = ["It goes by expected values, without the utility."] * bool(rolled.utility.about)
    limits += ["Each uncertain variable stands at its mean."] * problem.is_uncertain
    root = problem.root
    if root.kind == "decision" and plain.chosen(root) is not rolled.chosen(root):
        limits.append(
            f"That changes the choice: the full analysis takes {rolled.chosen(root).name}."
        )
    out.texts(0, 0, ["Variable", "Value", " ".join(limits)], True)
    out.texts(1, 0, ["discount"])
    put(1, 1, problem.discount)
    for name, own in variables.items():
        out.texts(rows[name], 0, [own.about or name])
        put(rows[name], 1, own.formula)

    top, nodes = len(variables) + 4, [problem.root]
    for node in nodes:
        nodes += node.children
    places: dict[Node, int] = {node: top + at for at, node in enumerate(nodes)}
    out.texts(
        top - 1,
        0,
        ["Branch", "After", "Then", "Probability", "Cost", "Payoff", "Years", "Value", "Choice"],
        True,
    )
    rests = {
        child: node
        for node in nodes
        if node.kind == "chance"
        for child in node.children
        if child.p is None
        or (
            child is node.children[-1]
            and all(each.p and not each.p.names for each in node.children)
        )
    }
    for node, row in places.items():
        out.texts(
            row,
            0,
            [
                node.name,
                " › ".join(node.path[:-1]),
                f"{node.kind}: {node.title}" * bool(node.children),
            ],
        )
        if parent := rests.get(node):
            first, last = places[parent.children[0]], places[parent.children[-1]]
            others = [
                xl_range_abs(a, 3, b, 3) for a, b in ((first, row - 1), (row + 1, last)) if a <= b
            ]
            out.formula(row, 3, f"1-SUM({','.join(others) or 0})", plain.chance(node))
        elif node.p:
            put(row, 3, node.p)
        put(row, 4, node.cost)
        put(row, 5, node.payoff)
        out.given(row, 6, node.years)
        net = f"{_cell(row, 5)}{'+' if problem.minimizes else '-'}{_cell(row, 4)}"
        cash = f"({net})/(1+{_cell(1, 1)})^{_cell(row, 6)}"
        if node.children:
            names, chances, values = (
                xl_range_abs(places[node.children[0]], at, places[node.children[-1]], at)
                for at in (0, 3, 7)
            )
            best = f"{'MIN' if problem.minimizes else 'MAX'}({values})"
            cash += f"+{best}" if node.kind == "decision" else f"+SUMPRODUCT({chances},{values})"
            if node.kind == "decision":
                out.formula(
                    row, 8, f"INDEX({names},MATCH({best},{values},0))", plain.chosen(node).name
                )
            else:
                is_wrong = f"OR(MIN({chances})<-1E-9,ABS(SUM({chances})-1)>1E-5)"
                out.formula(row, 8, f'IF({is_wrong},"Check the probabilities","")', "")
        out.formula(row, 7, cash, plain.value(node))
