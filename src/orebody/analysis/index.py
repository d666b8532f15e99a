"""Every analysis by name. A line here gives it its command, its docs and the shared tests.

This module imports nothing heavy: an analysis loads when it is first used.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    module: str  # holds a function of the analysis's name, under the `analysis` decorator
    question: str
    topic: str  # the wider question that the workbench lists it under


_KNOW = "What have I got?"
_RELATE = "What goes with what?"
_SUM = "How is the business doing?"
_PREDICT = "Who will leave, buy or default?"
_TOGETHER = "What sells together?"
_TEXT = "What do people say?"
_WEB = "How is a site used and linked?"
_ALIKE = "Who is alike, and who stands out?"
_AHEAD = "What happens over time?"

ANALYSES = {
    "profile": Entry("orebody.prepare.profile", "What is in this table?", _KNOW),
    "clean": Entry("orebody.prepare.cleaning.clean", "How do I get it ready?", _KNOW),
    "correlate": Entry("orebody.prepare.correlate", "Which columns move together?", _RELATE),
    "differ": Entry("orebody.prepare.differ", "Do these groups really differ?", _RELATE),
    "reduce": Entry("orebody.prepare.reduce", "What few dimensions sum up many columns?", _RELATE),
    "pivot": Entry("orebody.cube.pivot", "How much, by what?", _SUM),
    "chart": Entry("orebody.cube.charting.chart", "What does it look like?", _SUM),
    "why": Entry("orebody.project.why.why", "Why did it change?", _SUM),
    "rank": Entry(
        "orebody.mining.ranking.rank", "Which columns tell the most of this one?", _PREDICT
    ),
    "tree": Entry("orebody.mining.trees.tree", "What decides this outcome?", _PREDICT),
    "regress": Entry(
        "orebody.mining.regression.regress", "What equation gives this outcome?", _PREDICT
    ),
    "train": Entry(
        "orebody.mining.classifiers.train", "How well can this method predict it?", _PREDICT
    ),
    "compare": Entry(
        "orebody.mining.classifiers.compare", "Which method predicts it best?", _PREDICT
    ),
    "evaluate": Entry("orebody.models.evaluate", "How good are these predictions?", _PREDICT),
    "cluster": Entry("orebody.mining.clusters.cluster", "What segments are there?", _ALIKE),
    "outliers": Entry("orebody.mining.outliers.outliers", "What does not belong?", _ALIKE),
    "forecast": Entry("orebody.mining.series.forecast", "What comes next?", _AHEAD),
    "similar": Entry("orebody.mining.series.similar", "When did it move like this?", _AHEAD),
    "cohorts": Entry("orebody.mining.cohorts.cohorts", "Who comes back?", _AHEAD),
    "itemsets": Entry(
        "orebody.mining.patterns.itemsets", "What is often bought together?", _TOGETHER
    ),
    "rules": Entry("orebody.mining.patterns.rules", "Who buys this also buys what?", _TOGETHER),
    "sequences": Entry("orebody.mining.patterns.sequences", "What follows what?", _TOGETHER),
    "recommend": Entry("orebody.mining.patterns.recommend", "What should we offer?", _TOGETHER),
    "terms": Entry("orebody.mining.text.terms", "Which words stand out?", _TEXT),
    "topics": Entry("orebody.mining.text.topics", "What are they writing about?", _TEXT),
    "sentiment": Entry("orebody.mining.text.sentiment", "How do they feel?", _TEXT),
    "weblog": Entry("orebody.mining.web.weblog", "What do visitors do?", _WEB),
    "links": Entry("orebody.mining.web.links", "Which pages matter?", _WEB),
    "crawl": Entry("orebody.mining.web.crawl", "What is on this site, and what is broken?", _WEB),
    "decide": Entry("orebody.decisions.decide", "Which option is best?", "What should we do?"),
    "report": Entry("orebody.project.report.report", "What should a manager know?", _SUM),
}
