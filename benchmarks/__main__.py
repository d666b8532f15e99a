"""python -m benchmarks [NAME...] prints a Markdown table. A wrong answer stops it."""

import sys
from importlib import import_module

from benchmarks.race import Race

NAMES = (
    "trees",
    "tree_methods",
    "regression",
    "clusters",
    "series",
    "text",
    "patterns",
    "reading",
    "warehouse",
    "workbench",
    "startup",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark {unknown.pop()}. Choose from {', '.join(NAMES)}.")
print(Race.HEADING)
for name in sys.argv[1:] or NAMES:
    for race in import_module(f"benchmarks.{name}").races():
        print(race, flush=True)
