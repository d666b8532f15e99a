"""Orebody: from raw files to a decision.

    import orebody as ob

    ob.tree("churn.csv", target="Churn").findings
    ob.Project("shop").cube("sales").pivot(measure=["revenue"], rows=["category"])

Names load on first use, so importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orebody.analysis.index import ANALYSES
from orebody.core.errors import CancelledError, InputError, LimitError, OrebodyError

if TYPE_CHECKING:
    from orebody.analysis.convert import convert as convert
    from orebody.analysis.inputs import read as read
    from orebody.analysis.result import Result as Result
    from orebody.cube.charting.chart import chart as chart
    from orebody.cube.pivot import pivot as pivot
    from orebody.decisions.decide import decide as decide
    from orebody.mining.classifiers.compare import compare as compare
    from orebody.mining.classifiers.train import train as train
    from orebody.mining.clusters.cluster import cluster as cluster
    from orebody.mining.cohorts.cohorts import cohorts as cohorts
    from orebody.mining.outliers.outliers import outliers as outliers
    from orebody.mining.patterns.itemsets import itemsets as itemsets
    from orebody.mining.patterns.recommend import recommend as recommend
    from orebody.mining.patterns.rules import rules as rules
    from orebody.mining.patterns.sequences import sequences as sequences
    from orebody.mining.ranking.rank import rank as rank
    from orebody.mining.regression.regress import regress as regress
    from orebody.mining.series.forecast import forecast as forecast
    from orebody.mining.series.similar import similar as similar
    from orebody.mining.text.sentiment import sentiment as sentiment
    from orebody.mining.text.terms import terms as terms
    from orebody.mining.text.topics import topics as topics
    from orebody.mining.trees.tree import tree as tree
    from orebody.mining.web.crawl import crawl as crawl
    from orebody.mining.web.links import links as links
    from orebody.mining.web.weblog import weblog as weblog
    from orebody.models.evaluate import evaluate as evaluate
    from orebody.models.export import export as export
    from orebody.models.predict import predict as predict
    from orebody.models.retrain import retrain as retrain
    from orebody.models.stored import load_model as load_model
    from orebody.prepare.cleaning.clean import clean as clean
    from orebody.prepare.correlate import correlate as correlate
    from orebody.prepare.differ import differ as differ
    from orebody.prepare.profile import profile as profile
    from orebody.prepare.reduce import reduce as reduce
    from orebody.project.demo.demo import demo as demo
    from orebody.project.project import Project as Project
    from orebody.project.report.report import report as report
    from orebody.project.why.why import why as why

__version__ = "0.1.0"

_MODULES = {
    "Project": "orebody.project.project",
    "Result": "orebody.analysis.result",
    "convert": "orebody.analysis.convert",
    "demo": "orebody.project.demo.demo",
    "export": "orebody.models.export",
    "load_model": "orebody.models.stored",
    "predict": "orebody.models.predict",
    "read": "orebody.analysis.inputs",
    "retrain": "orebody.models.retrain",
    **{name: entry.module for name, entry in ANALYSES.items()},
}

__all__ = ["CancelledError", "InputError", "LimitError", "OrebodyError"]
__all__.extend(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'orebody' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
