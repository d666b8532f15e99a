"""Arithmetic on named variables. It is parsed and walked here, and never run as code."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from orebody.core.words import listing, quoted

LARGEST = 1e70

_LONGEST = 500
_OPERATORS: dict[type, tuple[Any, str]] = {
    ast.Add: (np.add, "+"),
    ast.Sub: (np.subtract, "-"),
    ast.Mult: (np.multiply, "*"),
    ast.Div: (np.divide, "/"),
    ast.Pow: (np.power, "^"),
}
_OF_MANY = {"min": np.minimum, "max": np.maximum}
_OF_ONE = {"abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "ln": np.log}
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_NUMBER = r"(?<![\w.])(\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)"
_SIGNS = str.maketrans({"−": "-", "×": "*", "÷": "/", **dict.fromkeys("$€£¥₹")})


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    root: ast.expr

    @classmethod
    def of(cls, given: object) -> "Formula":
        """Raises ValueError, with the cause, for anything but a number or arithmetic."""
        if isinstance(given, bool) or not isinstance(given, int | float | str):
            raise ValueError("it must be a number or a formula")
        text = str(given).strip()
        if len(text) > _LONGEST:
            raise ValueError(f"it has over {_LONGEST} characters")
        plain = text.translate(_SIGNS).replace("^", "**").removeprefix("=").strip()
        if not re.search(r"(?i)\b(min|max) ?\(", plain):  # where a comma parts two values
            plain = _GROUPED.sub(lambda number: number[0].replace(",", ""), plain)
        plain = re.sub(rf"{_NUMBER} ?%", r"(\1/100)", plain)
        try:
            root = ast.parse(plain, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(f"{quoted(text)} is no number or formula") from None
        _check(root, text)
        return cls(text, root)

    @cached_property
    def names(self) -> list[str]:
        called = {id(each.func) for each in ast.walk(self.root) if isinstance(each, ast.Call)}
        own = (each for each in ast.walk(self.root) if id(each) not in called)
        return list(dict.fromkeys(each.id for each in own if isinstance(each, ast.Name)))

    def value(self, variables: Mapping[str, Any]) -> Any:
        """NaN or an infinity where the arithmetic fails."""

        def walk(node: Any) -> Any:
            if isinstance(node, ast.Constant | ast.Name):
                return variables[node.id] if isinstance(node, ast.Name) else np.float64(node.value)  # type: ignore[arg-type]
            if isinstance(node, ast.UnaryOp):
                return -walk(node.operand) if isinstance(node.op, ast.USub) else walk(node.operand)
            if isinstance(node, ast.BinOp):
                return _OPERATORS[type(node.op)][0](walk(node.left), walk(node.right))
            name, values = node.func.id.lower(), list(map(walk, node.args))
            return reduce(_OF_MANY[name], values) if name in _OF_MANY else _OF_ONE[name](*values)

        with np.errstate(all="ignore"):
            return walk(self.root)

    def for_spreadsheet(self, cell_of: Callable[[str], str]) -> str:
        """Fully bracketed, since a spreadsheet takes -2^2 for 4."""

        def walk(node: Any) -> str:
            if isinstance(node, ast.Constant | ast.Name):
                return cell_of(node.id) if isinstance(node, ast.Name) else repr(node.value).upper()
            if isinstance(node, ast.UnaryOp):
                return f"({'-' * isinstance(node.op, ast.USub)}{walk(node.operand)})"
            if isinstance(node, ast.BinOp):
                return f"({walk(node.left)}{_OPERATORS[type(node.op)][1]}{walk(node.right)})"
            return f"{node.func.id.upper()}({','.join(map(walk, node.args))})"

        return walk(self.root)


def _check(node: ast.expr, text: str) -> None:
    parts: list[ast.expr] | None = None
    if isinstance(node, ast.Name):
        parts = []
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        parts = [] if abs(node.value) <= LARGEST else None  # type: ignore[arg-type]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        parts = [node.operand]
    elif isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        parts = [node.left, node.right]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        name, count = node.func.id.lower(), len(node.args)
        parts = (
            node.args
            if (name in _OF_MANY and count > 1) or (name in _OF_ONE and count == 1)
            else None
        )
    if parts is None:
        raise ValueError(
            f"{quoted(text)} is no number or formula. Write a decimal point, and use only "
            f"+ - * / ^, {listing([*_OF_MANY, *_OF_ONE])}"
        )
    for each in parts:
        _check(each, text)
