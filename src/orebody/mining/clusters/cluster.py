"""`cluster`: segments of like rows, by one of six methods."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Many, Seed, flag, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.words import listing
from orebody.mining.clusters.art import resonance
from orebody.mining.clusters.demographic import demographic
from orebody.mining.clusters.density import density_based
from orebody.mining.clusters.found import Task
from orebody.mining.clusters.hierarchy import Linkage, hierarchical
from orebody.mining.clusters.means import given_centers, k_means
from orebody.mining.clusters.report import Brief
from orebody.mining.clusters.som import self_organized
from orebody.mining.clusters.space import MOST_TERMS, Columns, Distance, Space
from orebody.models.goal import MOST_CLASSES
from orebody.models.model import check_model_destination
from orebody.models.options import PASSING, Save
from orebody.prepare.choosing import Features, Ignore
from orebody.prepare.scaling import Scale
from orebody.table.sources import files_of

MethodName = Literal["kmeans", "hierarchical", "density", "demographic", "som", "art"]

_OWNERS = {
    "k": ("kmeans", "hierarchical", "som", "art"),
    **dict.fromkeys(("init", "start_row", "restarts"), ("kmeans",)),
    **dict.fromkeys(("linkage", "top_down"), ("hierarchical",)),
    **dict.fromkeys(("radius", "min_points"), ("density",)),
    "agreement": ("demographic",),
    "grid": ("som",),
    "vigilance": ("art",),
}


@analysis(takes="table", example=("customers.csv", {"k": 3}))
def cluster(
    data: Data,
    *,
    method: Annotated[MethodName, option("How to find the segments.")] = "kmeans",
    k: Annotated[
        int | None, option("How many segments; by default it is chosen.", ge=1, le=MOST_CLASSES)
    ] = None,
    features: Features = (),
    ignore: Ignore = (),
    scale: Annotated[
        Scale, option("What each number is divided by, so that units do not matter.")
    ] = "standard",
    distance: Annotated[Distance, option("How far apart two rows are.")] = "euclidean",
    init: Annotated[
        Any, option("For kmeans, a table of the centers to start from.", title="FILE")
    ] = None,
    start_row: Annotated[
        Many[int], option("For kmeans, start a center at this row, from 1.", title="NUMBER")
    ] = (),
    restarts: Annotated[
        int | None, option("For kmeans, the starts to try; 10 to 50 by default.", ge=1, le=1000)
    ] = None,
    linkage: Annotated[
        Linkage | None, option("For hierarchical, how far apart two groups are; ward by default.")
    ] = None,
    top_down: Annotated[bool, option("For hierarchical, split instead of merging.")] = False,
    radius: Annotated[
        float | None, option("For density, the scaled distance of a neighbor.", gt=0, le=1e100)
    ] = None,
    min_points: Annotated[
        int | None, option("For density, the neighbors that make a crowd.", ge=1, le=1000)
    ] = None,
    agreement: Annotated[
        float | None,
        option(
            "For demographic, the share of columns on which like rows agree; by default a little "
            "above chance.",
            gt=0,
            lt=1,
        ),
    ] = None,
    grid: Annotated[int | None, option("For som, the units along a side.", ge=2, le=40)] = None,
    vigilance: Annotated[
        float | None, option("For art, how well a row must match; higher gives more.", ge=0, le=1)
    ] = None,
    save: Save = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Finds segments of like rows, and names and describes each."""
    given = {name: value for name, value in locals().items() if name not in ("data", "common")}
    _refuse_misplaced(given, method)
    inputs = [*files_of(data), *files_of(init)]
    if save:
        check_model_destination(save, inputs)
    table = load(data, common, [*features, *ignore] if features else None)
    table.require_rows(2, "Finding segments")
    columns = Columns.of(table, features, ignore, common.get("kind") or {}, MOST_TERMS)
    space, notes = Space.learned(columns, scale, distance)
    task = Task(space, space.points(columns.values), table.row_numbers, k, seed)

    start = _start(task, init, start_row)
    if start is not None:
        task = replace(task, k=len(start))
    found = {
        "kmeans": lambda: k_means(task, start, restarts),
        "hierarchical": lambda: hierarchical(task, linkage, top_down),
        "density": lambda: density_based(task, radius, min_points),
        "demographic": lambda: demographic(task, agreement),
        "som": lambda: self_organized(task, grid),
        "art": lambda: resonance(task, vigilance),
    }[method]().numbered()
    brief = Brief(columns, task, found)
    if brief.count >= MOST_CLASSES + (method != "density"):
        raise LimitError(f"That makes {brief.count:,} segments, past the limit. Raise --radius.")
    unkept = (*PASSING, "init")
    model = brief.model(
        {name: each for name, each in (given | common).items() if name not in unkept}
    )
    if save:
        model.save(save)
    result = brief.result(notes, model)
    result.inputs = files_of(init)
    return result


def _refuse_misplaced(given: dict[str, Any], method: str) -> None:
    named = [
        name
        for name in _OWNERS
        if given[name] is not None and given[name] is not False
        if name != "start_row" or given[name]
    ]
    for name in named:
        if method not in _OWNERS[name]:
            own = " finds its own number of segments" if name == "k" else " does not use it"
            methods = listing(_OWNERS[name], joiner="or")
            raise InputError(f"{flag(name)} is for --method {methods}, and {method}{own}.")
    if (
        len(starts := [flag(name) for name in ("init", "start_row", "restarts") if name in named])
        > 1
    ):
        raise InputError(f"{listing(starts)} are different ways to start. Choose one.")


def _start(task: Task, init: Any, rows: Many[int]) -> Array | None:
    if init is not None:
        start = given_centers(init, task.space)
    elif rows:
        numbers = task.row_numbers(np.arange(len(task.points)))
        if missing := [str(each) for each in rows if each not in numbers]:
            raise InputError(f"--start-row names row {listing(missing)}, which is not among them.")
        start = task.points[numbers.searchsorted(rows)]
    else:
        return None
    if len(start) > MOST_CLASSES or task.k not in (None, len(start)):
        raise InputError(
            f"There are {len(start):,} centers to start from. They must be as many as --k, and "
            f"at most {MOST_CLASSES:,}."
        )
    return start
