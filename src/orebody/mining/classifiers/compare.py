"""`compare`: every suitable method on the same rows, and the simplest that is as good as any."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Unpack

import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Many, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.progress import step
from orebody.core.words import capitalized, counted, listing
from orebody.mining.classifiers.contest import Contest, Standings
from orebody.mining.classifiers.methods import METHODS, Learner, MethodName, suits
from orebody.mining.classifiers.report import Report, score_row
from orebody.models.options import Predictive
from orebody.models.problem import Target
from orebody.models.scores import DEVIATE, Scores
from orebody.models.study import Study

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_CORES = 2  # that the budget is reckoned for, so that a result does not depend on the machine


@analysis(
    takes="table",
    example=("hypertension.csv", {"target": "Pressure", "method": ["cart", "bayes", "knn"]}),
)
def compare(
    data: Data,
    *,
    target: Target,
    method: Annotated[Many[MethodName], option("A method to try; by default all that suit.")] = (),
    budget: Annotated[
        float,
        option(
            "About how many seconds to spend. A slow method learns from fewer rows.", ge=1, le=1e6
        ),
    ] = 60,
    **shared: Unpack[Predictive],
) -> Result:
    """Tries each method on the same rows, and keeps the simplest that is as good as the best."""
    study = Study.of(data, target, shared)
    problem, contest = study.problem, Contest(study.problem, study.splits)
    for name in method:
        Learner(name).check(problem)
    if not contest.main:
        raise InputError("There are too few rows to hold some out and compare methods on them.")
    asked = {"baseline", *(method or METHODS)}
    contest.enter(
        [name for name in METHODS if name in asked and suits(name, problem)], budget * _CORES
    )
    contest.run()
    standings = contest.standings
    learner = contest.learners[standings.choice]
    with step(f"Learning {learner.method.title}"):
        fitted = learner.fit(problem)
    if trials := contest.trials():
        held = study.held_out(Scores.joined([each.scores() for each in trials]), trials)
    else:
        held = study.test(learner.fit, fitted)  # type: ignore[assignment]
    report = Report(
        study, learner, fitted, held, is_tested_as_is=set(contest.choices) <= {learner.name}
    )
    board, shown_as = _leaderboard(contest), standings.yardstick.shown_as

    def chart() -> "Chart":
        from orebody.charts.scores import leaderboard

        label, rises = standings.yardstick.label, standings.yardstick.rises_with_merit
        rows = board.select(
            "method", "verdict", score=standings.yardstick.name, reach=DEVIATE * pl.col("gap_error")
        )
        return leaderboard(rows, learner.name, label, shown_as, rises)

    def view() -> list[Block]:
        shown = board.drop("gap", "gap_error", "sample")
        return [Block("The methods, best first", chart="leaderboard", table=shown), *report.view()]

    result = Result(
        f"Which method best predicts {problem.goal.name} in {study.table.name}",
        findings=lambda: [*_verdicts(standings), *report.findings()],
        notes=[*report.notes(), *_notes(contest)],
        metrics=report.metrics
        | {"best": standings.ranked[0], "judged_by": standings.yardstick.name},
        tables={"leaderboard": board, **report.tables()},
        charts={"leaderboard": chart, **report.charts()},
        formats=report.formats | dict.fromkeys(["gap", "gap_error"], shown_as),
        view=view,
        steps=lambda: [_working(contest, board), *report.showing.steps()],
        model=report.model(),
    )
    result.inputs = study.inputs
    return result


def _leaderboard(contest: Contest) -> pl.DataFrame:
    standings, rows = contest.standings, []
    for name in standings.ranked:
        verdict = "worse" if standings.is_worse(name) else "as good"
        gap, error = standings.gaps[name]
        rows.append(
            {"method": name, **score_row(standings.scores[name])}
            | {"verdict": "best" if name == standings.ranked[0] else verdict}
            | {"gap": gap, "gap_error": error, "sample": contest.learners[name].sample}
        )
    return pl.DataFrame(rows, schema_overrides={"sample": pl.Int64})


def _verdicts(standings: Standings) -> Iterator[str]:
    yardstick, best, choice = standings.yardstick, standings.ranked[0], standings.choice
    rows = counted(len(standings.scores[best].actual), "row")

    def score(name: MethodName) -> str:
        return yardstick.shown_as.brief(standings.scores[name].metrics[yardstick.name])

    if not standings.has_signal:
        luck = (
            f"{capitalized(METHODS[best].title)} leads, with {yardstick.label} {score(best)} "
            f"against {score('baseline')}, which on {rows} could be luck. "
        )
        yield (
            "No method is measurably better than the baseline, which looks at no column. "
            f"{luck * (best != 'baseline')}The model is that baseline."
        )
        return
    use = f"Use {METHODS[choice].title} ({yardstick.label} {score(choice)})."
    if choice == best:
        yield f"{use} It scores best, and each simpler method is measurably worse."
    else:
        yield (
            f"{use} It is the simplest method that is not measurably worse than the best, "
            f"{METHODS[best].title} ({score(best)})."
        )
    others = [name for name in standings.ranked[1:] if name not in (choice, "baseline")]
    close, worse = (
        [n for n in others if standings.is_worse(n) == is_so] for is_so in (False, True)
    )
    parts = [f"Chance could explain the gap from the best to {listing(close, 14)}."] * bool(close)
    parts += [f"The gap to {listing(worse, 14)} is real."] * bool(worse)
    if parts:
        yield " ".join(parts)


def _notes(contest: Contest) -> Iterator[str]:
    sampled = [
        f"{name} ({each.sample:,})" for name, each in contest.learners.items() if each.sample
    ]
    if sampled:
        yield f"To fit the --budget, some methods learned from fewer rows: {listing(sampled, 14)}."
    for cause in dict.fromkeys(contest.left_out.values()):
        names = [name for name in METHODS if contest.left_out.get(name) == cause]
        yield f"Left out {listing(names, 14)}: {cause}."
    if len(contest.tests) > 1:
        picks = [f"{name} ({count})" for name, count in Counter(contest.choices).most_common()]
        yield (
            "The leaderboard flatters its leader, so the score on unseen rows tests the choosing "
            f"too: for each fold, the other rows alone chose a method. They chose {listing(picks)}."
        )
    else:
        yield "The leaderboard rests on a part of the training rows, and not on those of any test."


def _working(contest: Contest, board: pl.DataFrame) -> Block:
    text = (
        f"Each method's {contest.standings.yardstick.label} is set against the best one's, row by "
        "row. The best must first beat the baseline, with allowance for the number of methods. "
        "A method is then worse if its gap is over 1.96 standard errors. From the simplest, the "
        f"order is {', '.join(contest.learners)}."
    )
    return Block(
        "Which gaps are real", text, table=board.select("method", "gap", "gap_error", "verdict")
    )
