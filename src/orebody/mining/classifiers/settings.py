"""The options of the methods, as the user gave them. Those left open are settled in each fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from orebody.prepare.scaling import Scale

Kernel = Literal["linear", "rbf", "poly"]


@dataclass(frozen=True)
class Settings:
    scale: Scale | None = None
    neighbors: int | None = None
    kernel: Kernel | None = None
    margin_cost: float | None = None
    bandwidth: float | None = None
    hidden: Sequence[int] = ()
    trees: int | None = None
    max_rules: int | None = None
    laplace: bool = True
