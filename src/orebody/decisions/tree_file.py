"""Reading a decision tree from YAML, or from the same in Python."""

import graphlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from orebody.analysis.inputs import load
from orebody.core.errors import LimitError, SettingError
from orebody.core.kernels import Array
from orebody.core.names import fold, suggest
from orebody.core.words import NUMBER, Format, exact, label, listing, quoted
from orebody.decisions.formulas import LARGEST, Formula
from orebody.decisions.problem import Node, Problem, Variable
from orebody.table.cells.numbers import CURRENCY_SIGNS

MOST_NODES, DEEPEST = 20_000, 60

_MOST_DRAWN = 20_000_000  # draws times nodes
_BRANCHES = {"decision": "options", "chance": "outcomes"}
_OF_NODE = ("decision", "options", "chance", "outcomes", "payoff", "cost", "p", "after")
_OF_ROOT = ("variables", "discount", "minimize")
_OTHER_NAMES = {"probability": "p", "prob": "p", "minimise": "minimize"}
_SHAPES = {
    "normal": ("mean", "deviation"),
    "lognormal": ("mean", "deviation"),
    "uniform": ("lowest", "highest"),
    "triangular": ("lowest", "likeliest", "highest"),
}
_REST = ("rest", "therest", "remainder")

Keys = tuple[str, ...]


class TreeReader:
    """`folder` is where the files that it names are."""

    def __init__(self, name: str, folder: Path, draws: int, seed: int) -> None:
        self._name, self._folder, self._draws = name, folder, draws
        self._random, self._count = np.random.default_rng(seed), 0
        self._variables: dict[str, Variable] = {}
        self._uses: list[tuple[Formula, str, Keys]] = []
        self._symbols: set[str] = set()
        self.notes: list[str] = []
        self.files: list[Path] = []

    def read(self, content: Any, minimizes: bool) -> Problem:
        own = self._settings(content, (*_OF_NODE, *_OF_ROOT), "The file", ())
        if not own.keys() & {*_BRANCHES, *_BRANCHES.values()}:
            raise SettingError("A tree starts with a `decision` and its `options`.")
        declared = own.pop("variables", None) or {}
        if not isinstance(declared, Mapping):
            raise SettingError("Write `variables` as lines of NAME: VALUE.", "variables")
        for name, given in declared.items():
            if not str(name).isidentifier():
                raise SettingError(
                    f"{quoted(name)} cannot name a variable. Use letters, digits and _.",
                    "variables",
                    name,
                )
            self._variables[name] = self._variable(
                given, f"The variable {name}", ("variables", name)
            )
        rate = own.pop("discount", None)
        discount = None if rate is None else self._formula(rate, "The discount", ("discount",))
        minimizes |= own.pop("minimize", False) is True
        root = self._node(own, (), (), 0, ())
        if root.p:
            raise SettingError("The first node is certain, so it takes no `p`.", "p")
        if (
            any(each.draws is not None for each in self._variables.values())
            and self._count * self._draws > _MOST_DRAWN
        ):
            raise LimitError(
                f"With {self._count:,} nodes, --draws can be {_MOST_DRAWN // self._count:,} at "
                "most."
            )
        if any(each.years for each in root.walk()) != bool(discount):
            self.notes.append(
                "Nothing is discounted: that takes both a `discount` and branches with `after`."
            )
        shown_as = Format("currency", min(self._symbols)) if len(self._symbols) == 1 else NUMBER
        return Problem(
            self._name, root, self._in_order(), discount, minimizes, shown_as, self.notes
        )

    def _settings(self, given: Any, known: Sequence[str], what: str, keys: Keys) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise SettingError(
                f"{what} must be lines of NAME: VALUE, such as those of "
                f"{listing(known[:3], joiner='or')}.",
                *keys,
            )
        own = {}
        for key, value in given.items():
            name = _OTHER_NAMES.get(fold(str(key)), fold(str(key)))
            if name not in known or name in own:
                hint = (
                    "Write numbers without commas, or in quotes."
                    if value is None and str(key)[:1].isdigit()
                    else suggest(str(key), known)
                )
                raise SettingError(f"{what} cannot have {quoted(key)}. {hint}", *keys, key)
            own[name] = value
        return own

    def _node(
        self, given: Any, path: Keys, keys: Keys, years: float, above: tuple[int, ...]
    ) -> Node:
        what = quoted(" › ".join(path)) if path else "The first node"
        self._count += 1
        if id(given) in above:
            raise SettingError(f"{what} leads back to a node above it, which makes a cycle.", *keys)
        if self._count > MOST_NODES or len(path) > DEEPEST:
            raise LimitError(f"A tree may have {MOST_NODES:,} nodes and {DEEPEST} levels.")
        own = self._settings(
            given if isinstance(given, Mapping) else {"payoff": given}, _OF_NODE, what, keys
        )
        kinds: list[Any] = [
            kind for kind, branches in _BRANCHES.items() if own.keys() & {kind, branches}
        ]
        if len(kinds) > 1:
            raise SettingError(
                f"{what} is a `decision` with `options`, or a `chance` with `outcomes`, and cannot "
                "mix them.",
                *keys,
            )
        if not kinds and own.get("payoff") is None:
            raise SettingError(f"{what} has no payoff. Give it one, even if that is 0.", *keys)
        node = Node(path, kinds[0] if kinds else "payoff", years=years, keys=keys)
        for part in ("cost", "payoff", "p"):
            if part in own and not (part == "p" and fold(str(own[part])) in _REST):
                setattr(
                    node, part, self._formula(own[part], f"The {part} of {what}", (*keys, part))
                )
        if "after" in own:
            node.years += self._constant(own["after"], f"The `after` of {what}", (*keys, "after"))
            if node.years < years:
                raise SettingError(f"{what} cannot come before the node above it.", *keys, "after")
        if not kinds:
            return node
        word = _BRANCHES[node.kind]
        node.title, branches = (
            label(own.get(node.kind) or (path[-1] if path else node.kind.title())),
            own.get(word),
        )
        if not isinstance(branches, Mapping) or not branches:
            raise SettingError(f"{quoted(node.title)} needs `{word}`, each under its name.", *keys)
        if id(branches) in above:
            raise SettingError(f"{what} leads back to a node above it, which makes a cycle.", *keys)
        for name, branch in branches.items():
            child = self._node(
                branch,
                (*path, label(name)),
                (*keys, word, name),
                node.years,
                (*above, id(given), id(branches)),
            )
            has_p = isinstance(branch, Mapping) and any(
                _OTHER_NAMES.get(fold(str(key)), fold(str(key))) == "p" for key in branch
            )
            if has_p != (node.kind == "chance"):
                told = (
                    "is chosen, so it takes no `p`"
                    if has_p
                    else "needs a `p`: a probability, or `the rest`"
                )
                raise SettingError(f"{quoted(child.place)} {told}.", *child.keys)
            node.children.append(child)
        if node.kind == "chance" and sum(each.p is None for each in node.children) > 1:
            raise SettingError(
                f"Only one outcome of {quoted(node.title)} can take the rest.", *keys
            )
        return node

    def _formula(self, given: Any, what: str, keys: Keys) -> Formula:
        """A distribution or a share in place of a number becomes a variable of its own."""
        if isinstance(given, Mapping):
            name = f"value_{len(self._variables) + 1}_"
            self._variables[name] = self._variable(given, what, keys)._replace(
                about=what[0].lower() + what[1:]
            )
            return Formula.of(name)
        try:
            formula = Formula.of(given)
        except ValueError as error:
            raise SettingError(f"{what} cannot be read: {error}.", *keys) from None
        self._symbols |= set(formula.text) & set(CURRENCY_SIGNS)
        self._uses.append((formula, what, keys))
        return formula

    def _constant(self, given: Any, what: str, keys: Keys) -> float:
        formula = self._formula(given, what, keys)
        if formula.names or not abs(value := float(formula.value({}))) <= LARGEST:
            raise SettingError(f"{what} must be a plain number.", *keys)
        return value

    def _variable(self, given: Any, what: str, keys: Keys) -> Variable:
        if not isinstance(given, Mapping):
            return Variable(self._formula(given, what, keys))
        own = self._settings(
            given, ("value", "low", "high", "share", "of", "where", *_SHAPES), what, keys
        )
        if len(kinds := own.keys() & {"value", "share", *_SHAPES}) != 1:
            raise SettingError(
                f"{what} needs one of {listing(['value', 'share', *_SHAPES], joiner='or')}.", *keys
            )
        (kind,) = kinds
        low, high = (
            self._constant(own[end], what, keys) if end in own else None for end in ("low", "high")
        )
        if low is not None and high is not None and low > high:
            raise SettingError(f"{what} has a low above its high.", *keys)
        if kind in _SHAPES:
            return Variable(None, low, high, self._drawn(kind, own[kind], what, keys))
        value = self._share(own, what, keys) if kind == "share" else own["value"]
        return Variable(self._formula(value, what, keys), low, high)

    def _drawn(self, shape: str, given: Any, what: str, keys: Keys) -> Array:
        """A draw from each of equally likely slices, shuffled, and moved to the exact mean."""
        from scipy import special

        wrong = SettingError(f"{what} needs {shape}: [{', '.join(_SHAPES[shape])}].", *keys)
        if (
            not isinstance(given, Sequence)
            or isinstance(given, str)
            or len(given) != len(_SHAPES[shape])
        ):
            raise wrong
        own = [self._constant(each, what, keys) for each in given]
        shares = (self._random.permutation(self._draws) + 0.5) / self._draws
        if shape in ("normal", "lognormal"):
            mean, spread = own
            if spread < 0 or (shape == "lognormal" and mean <= 0):
                raise wrong
            if shape == "normal":
                return np.asarray(mean + spread * special.ndtri(shares))[:, None]
            values = np.exp(np.sqrt(np.log1p((spread / mean) ** 2)) * special.ndtri(shares))
            return np.asarray(values * (mean / values.mean()))[:, None]
        if own != sorted(own):
            raise wrong
        low, width = own[0], own[-1] - own[0]
        if shape == "triangular" and width:
            peak = (own[1] - low) / width
            shares = np.where(
                shares < peak, np.sqrt(shares * peak), 1 - np.sqrt((1 - shares) * (1 - peak))
            )
        values = low + width * shares
        return np.asarray(values + (np.mean(own) - values.mean()))[:, None]

    def _share(self, own: dict[str, Any], what: str, keys: Keys) -> str:
        from orebody.table.conditions import parse_conditions

        if not isinstance(own.get("of"), str):
            raise SettingError(f"{what} needs `of`: the file whose rows it is a share of.", *keys)
        wanted, among = (
            [str(each) for each in np.ravel(own.get(part, []))] for part in ("share", "where")
        )
        self.files.append(path := self._folder / own["of"])
        whole = load(path, {})
        if not (matching := load(whole, {"where": wanted})).frame.height:
            told = f"{what} would be 0: no row of {whole.name} has {listing(wanted)}."
            raise SettingError(" ".join([told, *matching.notes[len(whole.notes) : -1]]), *keys)
        # A row with a blank there says neither yes nor no.
        among += [f"{each.name}!=" for each in parse_conditions(wanted) if each.value]
        table = load(whole, {"where": among})
        table.require_rows(1, what)
        count, rows = load(table, {"where": wanted}).frame.height, table.frame.height
        self.notes.append(
            f"{what} is {exact(round(count / rows, 4))}: {count:,} of {rows:,} rows in "
            f"{table.name} have {listing(wanted)}."
        )
        return f"{count}/{rows}"

    def _in_order(self) -> dict[str, Variable]:
        for formula, what, keys in self._uses:
            if unknown := [name for name in formula.names if name not in self._variables]:
                known = [name for name in self._variables if not name.endswith("_")]
                told = f"{what} uses {quoted(unknown[0])}, which is no variable."
                raise SettingError(f"{told} {suggest(unknown[0], known)}".strip(), *keys)
        needs = {
            name: own.formula.names if own.formula else [] for name, own in self._variables.items()
        }
        try:
            return {
                name: self._variables[name]
                for name in graphlib.TopologicalSorter(needs).static_order()
            }
        except graphlib.CycleError as error:
            circle = error.args[1]
            raise SettingError(
                f"The variables make a cycle: {' → '.join(circle)}.", "variables", circle[0]
            ) from None
