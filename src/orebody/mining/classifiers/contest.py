"""Methods set against each other on the same rows, and a test of the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from orebody.core.errors import LimitError
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.mining.classifiers.methods import METHODS, Learner, MethodName, Size
from orebody.models.problem import Problem
from orebody.models.scores import DEVIATE, FALSE_ALARM, Scores
from orebody.models.solvers import one_blas_thread
from orebody.models.testing import Trial, tried
from orebody.models.validation import Split, tuning_splits
from orebody.models.yardstick import Yardstick

_NEARBY = (-2, -1, 1, 2)  # the folds that make a fold's own contest
_FEWEST_SAMPLED = 500  # rows; a method that cannot have so many sits out
_MOST_SHARED_CELLS = 5_000_000  # past this, two fits at once would double a large memory


@dataclass(frozen=True, eq=False)
class Standings:
    """Scores on the same rows, by method, from the baseline to the least readable."""

    scores: dict[MethodName, Scores]

    @cached_property
    def yardstick(self) -> Yardstick:
        return Yardstick.of(self.scores["baseline"])

    @cached_property
    def ranked(self) -> list[MethodName]:
        losses = {name: self.yardstick.loss(each)[0] for name, each in self.scores.items()}
        return sorted(losses, key=lambda name: float(f"{losses[name]:.12g}"))

    @cached_property
    def gaps(self) -> dict[MethodName, tuple[float, float]]:
        """How far each trails the best, and the standard error of that."""
        best = self.scores[self.ranked[0]]
        return {name: self.yardstick.gap(best, each) for name, each in self.scores.items()}

    @cached_property
    def has_signal(self) -> bool:
        """Whether the best beats the baseline by more than the best of so many would by luck."""
        gap, error = self.gaps["baseline"]
        bar = NormalDist().inv_cdf(1 - FALSE_ALARM / 2 / max(len(self.scores) - 1, 1))
        return gap > bar * error

    def is_worse(self, name: MethodName) -> bool:
        gap, error = self.gaps[name]
        return self.has_signal and gap > DEVIATE * error + 1e-9 * self.gaps["baseline"][0]

    @cached_property
    def choice(self) -> MethodName:
        return next(name for name in self.scores if not self.is_worse(name))


@dataclass(eq=False)
class Contest:
    """Each fold of the test gets a contest of its own among the other rows.

    A model that learns without two folds serves the contests of both.
    """

    problem: Problem
    tests: Sequence[Split]
    learners: dict[MethodName, Learner] = field(default_factory=dict)
    left_out: dict[MethodName, str] = field(default_factory=dict)  # with the cause
    _scores: dict[tuple[MethodName, int], Scores] = field(default_factory=dict)

    @cached_property
    def own_contests(self) -> list[list[Split]]:
        return [self._inside(at) for at in range(len(self.tests))]

    def _inside(self, at: int) -> list[Split]:
        rows, count = self.tests[at][0], len(self.tests)
        others = (self.tests[each] for each in sorted({(at + by) % count for by in _NEARBY} - {at}))
        splits = [
            (np.intersect1d(rows, training, True), held)
            for training, held in others
            if np.isin(held, rows).all()
        ]
        return [each for each in splits if len(each[0])] or [
            (rows[training], rows[held])
            for training, held in tuning_splits(self.problem.rows(rows))
        ]

    @cached_property
    def main(self) -> Sequence[Split]:
        """The splits that the leaderboard rests on. A lone test is kept out of it."""
        if len(self.tests) > 1:
            return self.tests
        return self.own_contests[0] if self.tests else tuning_splits(self.problem)

    @cached_property
    def _jobs(self) -> list[Split]:
        """Each distinct set of rows to learn from, with all the rows that it must answer."""
        jobs: dict[bytes, Split] = {}
        for training, held in (*self.main, *(each for own in self.own_contests for each in own)):
            before = jobs.get(training.tobytes(), (training, held))[1]
            jobs[training.tobytes()] = training, np.union1d(before, held)
        return list(jobs.values())

    def enter(self, names: Sequence[MethodName], seconds: float) -> None:
        """Each method first gets the time for a small sample. Of the rest, the cheap ones take
        what they need, and the others share what is left."""
        sizes = [len(training) for training, _ in self._jobs]
        size = Size.of(self.problem)._replace(rows=int(np.mean(sizes)))
        least = {name: Learner(name, sample=_FEWEST_SAMPLED).seconds(size) for name in names}
        spare = seconds / (len(sizes) + 2) - sum(least.values())
        while spare < 0 and len(least) > 2:
            slowest = max(least, key=least.__getitem__)
            self.left_out[slowest], spare = "the --budget is too small", spare + least.pop(slowest)
        waiting = sorted(least, key=lambda name: Learner(name).seconds(size) - least[name])
        for place, name in enumerate(waiting):
            learner, share = Learner(name), least[name] + max(spare, 0) / (len(waiting) - place)
            if learner.seconds(size) > share and name != "baseline":
                rows = max(learner.rows_within(size, share), _FEWEST_SAMPLED)
                learner = replace(learner, sample=rows if rows < size.rows else None)
            self.learners[name], spare = learner, spare + least[name] - learner.seconds(size)
        self.learners = {name: self.learners[name] for name in METHODS if name in self.learners}

    def run(self) -> None:
        work = [(name, at) for name in reversed(self.learners) for at in range(len(self._jobs))]
        with step("Comparing methods", len(work)) as progress, one_blas_thread():

            def score(task: tuple[MethodName, int]) -> None:
                name, at = task
                try:
                    if name not in self.left_out:
                        trial = tried(self.problem, self.learners[name].fit, self._jobs[at])
                        self._scores[task] = trial.scores()
                except LimitError as error:
                    self.left_out[name] = f"{str(error)[:1].lower()}{str(error)[1:]}".split(". ")[0]
                progress.advance()

            cells = len(self.problem.outcomes) * len(self.problem.features)
            run_each(score, work, 10_000 < cells < _MOST_SHARED_CELLS)
        self.learners = {n: each for n, each in self.learners.items() if n not in self.left_out}

    def _standings(self, splits: Sequence[Split]) -> Standings:
        places = {training.tobytes(): at for at, (training, _) in enumerate(self._jobs)}
        jobs = [places[training.tobytes()] for training, _ in splits]

        def parts(name: MethodName) -> Iterator[Scores]:
            for at, (_, held) in zip(jobs, splits, strict=True):
                yield self._scores[name, at].rows(self._jobs[at][1].searchsorted(held))

        return Standings({name: Scores.joined(list(parts(name))) for name in self.learners})

    @cached_property
    def standings(self) -> Standings:
        return self._standings(self.main)

    @cached_property
    def choices(self) -> list[MethodName]:
        """For each fold of the test, the method that the other rows alone would choose."""
        return [self._standings(own).choice if own else "baseline" for own in self.own_contests]

    def trials(self) -> list[Trial]:
        pairs = list(zip(self.choices, self.tests, strict=True))
        with step("Testing the choice"):
            return run_each(
                lambda each: tried(self.problem, self.learners[each[0]].fit, each[1]), pairs
            )
