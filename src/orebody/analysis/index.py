"""Every analysis by name. A line here gives it its command, its docs and the shared tests.

This module imports nothing heavy: an analysis loads when it is first used.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    module: str  # holds a function of the analysis's name, under the `analysis` decorator
    question: str


ANALYSES = {
    "profile": Entry("orebody.prepare.profile", "What is in this table?"),
    "clean": Entry("orebody.prepare.cleaning.clean", "How do I get it ready?"),
    "correlate": Entry("orebody.prepare.correlate", "Which columns move together?"),
    "differ": Entry("orebody.prepare.differ", "Do these groups really differ?"),
    "reduce": Entry("orebody.prepare.reduce", "What few dimensions sum up many columns?"),
    "pivot": Entry("orebody.cube.pivot", "How much, by what?"),
    "rank": Entry("orebody.mining.ranking.rank", "Which columns tell the most of this one?"),
    "tree": Entry("orebody.mining.trees.tree", "What decides this outcome?"),
    "evaluate": Entry("orebody.models.evaluate", "How good are these predictions?"),
    "itemsets": Entry("orebody.mining.patterns.itemsets", "What is often bought together?"),
    "rules": Entry("orebody.mining.patterns.rules", "Who buys this also buys what?"),
    "report": Entry("orebody.project.report.report", "What should a manager know?"),
}
