"""Routes for a decision that is being edited. Nothing of it is kept on the server."""

from pathlib import Path
from typing import Any, Literal, Self

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, model_validator

from orebody.analysis.render.view import view_of
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.core.yaml_file import YamlFile, styled, to_text
from orebody.project.workbench.desk import Desk
from orebody.server.access import Analyst
from orebody.server.replies import as_json, download, in_time
from orebody.table.formats.sheet import column_names

router = APIRouter(prefix="/api/decisions", tags=["decisions"])

_MOST_SLIDERS = 8


class Draft(BaseModel):
    table: list[list[str]] | None = Field(
        None, description="A payoff table's rows, the header first.", min_length=2
    )
    tree: dict[str, Any] | None = Field(None, description="Or a tree, as in its YAML file.")
    options: dict[str, Any] = Field({}, description="As in Python.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.table is None) == (self.tree is None) or len({*map(len, self.table or [[]])}) > 1:
            raise ValueError("give a tree, or a table whose rows have one length")
        return self

    @property
    def frame(self) -> pl.DataFrame:
        assert self.table
        return pl.DataFrame(
            self.table[1:], dict.fromkeys(column_names(self.table[0]), pl.String), orient="row"
        )


def _solved(desk: Desk, draft: Draft) -> Result:
    data: Any = draft.frame if draft.table else draft.tree
    return desk.prepared("decide", draft.options)[1](data)


@router.get("")
def open_decision(desk: Analyst, file: str) -> Response:
    """A file of the project as a table or a tree to edit."""
    from orebody.decisions.decide import is_tree_file
    from orebody.decisions.payoffs import read_payoffs
    from orebody.decisions.tree_file import TreeReader

    path = desk.file(file)
    with desk.fence.standing():
        if not is_tree_file(path):
            own = read_payoffs(path, {})
            rows = [
                [name, *(f"{each:.15g}" for each in row)]
                for name, row in zip(own.options, own.values, strict=True)
            ]
            chances = (
                [""] * len(own.states)
                if own.probabilities is None
                else [f"{each:.12g}" for each in own.probabilities]
            )
            return as_json({"table": [[own.title, *own.states], *rows, ["Probability", *chances]]})
        read = YamlFile(path)
        with read.locating_errors():  # which also refuses a cycle, or aliases that would swell
            TreeReader(path.name, path.parent, 100, 0).read(read.content, False)
    return as_json({"tree": _plain(read.content, path.parent)})


def _plain(content: Any, folder: Path) -> Any:
    """As JSON has it, and with the whole path of each file, since it leaves its own folder."""
    if isinstance(content, dict):
        own = {str(key): _plain(value, folder) for key, value in content.items()}
        return (
            own | {"of": (folder / own["of"]).as_posix()}
            if "share" in own and isinstance(own.get("of"), str)
            else own
        )
    return [_plain(each, folder) for each in content] if isinstance(content, list) else content


@router.post("")
def solve_decision(desk: Analyst, draft: Draft) -> Response:
    """Its findings, tables and charts, and the inputs that it hangs on most."""

    def work() -> dict[str, Any]:
        result = _solved(desk, draft)
        report = result.model
        inputs = report.sensitivity.searched[:_MOST_SLIDERS] if report.has_chances else []
        sliders = [
            {"name": each.name, "value": each.base, "low": each.reach[0], "high": each.reach[1]}
            for each in inputs
        ]
        return {"view": view_of(result), "metrics": result.metrics, "sliders": sliders}

    return as_json(in_time(work))


@router.post("/export")
def export_decision(
    desk: Analyst, draft: Draft, format: Literal["xlsx", "html", "source"] = "xlsx"
) -> Response:
    """A workbook with live formulas, a page, or the table or tree itself as CSV or YAML."""
    if format != "source":
        return download(
            "decision", format, lambda path: in_time(lambda: _solved(desk, draft).save(path))
        )
    if draft.table:
        from orebody.table.writers import write_tables

        return download(
            "decision", "csv", lambda path: write_tables(path, {"payoffs": draft.frame})
        )
    try:
        text = to_text(styled(draft.tree, 1))
    except RecursionError:
        raise InputError("The tree is too deep.") from None
    return download("decision", "yaml", lambda path: write_bytes(path, text.encode()))
