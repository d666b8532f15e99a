"""A whole process on a tiny file, where imports are nearly all of the time."""

import subprocess
import sys
from pathlib import Path

from benchmarks.race import Race, timed

WEATHER = Path(__file__).parents[1] / "examples/weather.csv"
SCRIPT = """
import sys
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, export_text
rows = pd.read_csv(sys.argv[1])
x, y = pd.get_dummies(rows.drop(columns="Play")), rows["Play"]
print(export_text(DecisionTreeClassifier().fit(x, y), feature_names=list(x)))
print(cross_val_score(DecisionTreeClassifier(), x, y).mean())
"""


def seconds(*words):
    return timed(lambda: subprocess.check_output([sys.executable, *words]), runs=7)[0]


def races():
    ours = seconds("-m", "orebody", "tree", WEATHER, "--target", "Play")
    yield Race(
        "tree weather.csv, whole process",
        ours,
        "a scikit-learn script",
        seconds("-c", SCRIPT, WEATHER),
        1,
    )
