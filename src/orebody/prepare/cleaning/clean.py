"""`clean`: runs a recipe, and reports what each step changed."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.render.files import check_recipe_destination
from orebody.analysis.result import Block, Result
from orebody.core.words import NUMBER, capitalized, counted, listing
from orebody.prepare.cleaning.apply import Change
from orebody.prepare.cleaning.recipe import Recipe, RecipeSource
from orebody.table.sources import files_of

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_CHANGES: dict[str, Any] = {
    **dict.fromkeys(["step", "detail"], pl.String),
    **dict.fromkeys(["rows_before", "rows_after", "cells_changed"], pl.Int64),
    **dict.fromkeys(["columns_added", "columns_removed"], pl.List(pl.String)),
}
_MOST_TOLD = 12


@analysis(takes="table", example=("houses.csv", {"recipe": "houses.yaml"}))
def clean(
    data: Data,
    *,
    recipe: Annotated[
        RecipeSource | None,
        option(
            "The YAML file of steps. Without one, the table is only tidied as it is read.",
            title="FILE",
        ),
    ] = None,
    save: Annotated[
        str | os.PathLike[str] | None,
        option(
            "Write the recipe with its learned values, to do the same to other rows.", title="FILE"
        ),
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Runs a recipe of cleaning steps, says what each changed, and gives the cleaned rows."""
    steps = Recipe.of([] if recipe is None else recipe)
    table = load(data, common)
    done = steps.run(table)
    rows = done.table.use_all()
    if save is not None:
        done.learned.save(check_recipe_destination(save, [*files_of(data), *done.files]))
    changes = pl.DataFrame(list(map(asdict, done.changes)), _CHANGES)

    def findings() -> list[str]:
        sizes = [
            f"{counted(each.height, 'row')} and {counted(each.width, 'column')}"
            for each in (table.frame, rows)
        ]
        told = [sentence for change in done.changes if (sentence := _sentence(change))]
        if recipe is None:
            return [f"{sizes[0]} were read, and no step was asked for. profile suggests a recipe."]
        rest = (
            [f"{len(told) - _MOST_TOLD:,} more steps changed something."]
            if len(told) > _MOST_TOLD
            else []
        )
        return [f"{sizes[0]} went in, and {sizes[1]} came out.", *told[:_MOST_TOLD], *rest]

    formats = {
        name: done.table.format(name) for name in rows.columns if rows[name].dtype.is_numeric()
    }
    result = Result(
        f"Cleaned {table.name}",
        findings=findings,
        notes=[*table.notes, *done.notes],
        metrics={"rows": rows.height, "rows_read": table.frame.height, "columns": rows.width},
        tables={"rows": rows, "changes": changes},
        charts={"changes": lambda: _chart(changes)} if changes.height else {},
        formats={name: shown for name, shown in formats.items() if shown != NUMBER},
        view=lambda: [
            *(
                [Block("Changes", chart="changes", table=changes[:, :5], most_rows=50)]
                if changes.height
                else []
            ),
            Block("Cleaned rows", table=rows, most_rows=10),
        ],
        steps=lambda: [
            Block("The recipe, with what it learned", outline=done.learned.to_yaml().rstrip())
        ],
        model=done.learned,
        is_data=True,
    )
    result.inputs = done.files
    return result


def _sentence(change: Change) -> str:
    moved = change.rows_after - change.rows_before
    effects = [f"{counted(abs(moved), 'row')} {'more' if moved > 0 else 'fewer'}"] if moved else []
    effects += [f"{counted(change.cells_changed, 'cell')} changed"] if change.cells_changed else []
    if not (effects or change.columns_added or change.columns_removed):
        return ""
    step = capitalized(change.step.replace("_", " "))
    return f"{step}: {change.detail}{f' ({listing(effects)})' if effects else ''}."


def _chart(changes: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    labels = changes["step"] + ": " + changes["detail"]
    return bars(
        labels,
        [
            (changes["rows_after"].alias("Rows after"), NUMBER),
            (changes["cells_changed"].alias("Cells changed"), NUMBER),
        ],
    )
