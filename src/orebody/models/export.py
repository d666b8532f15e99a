"""`export`: a model as SQL, or as rules in plain text."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from orebody.analysis.options import Options, option
from orebody.analysis.render.files import apart_from
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.models.model import Model
from orebody.models.stored import ModelOrFile, load_model


def export(
    model: ModelOrFile,
    *,
    format: Annotated[Literal["sql", "rules"], option("A SELECT, or if-then rules.")] = "sql",
    dialect: Annotated[
        Literal["duckdb", "postgres", "postgresql", "sqlite", "spark"], option("The SQL engine.")
    ] = "duckdb",
    table: Annotated[
        str | None,
        option("The table to score, as NAME or SCHEMA.NAME; by default the training file's name."),
    ] = None,
    out: Annotated[
        str | os.PathLike[str] | None, option("Write the text to this file.", title="FILE")
    ] = None,
) -> str:
    """The model as text: a SELECT of a table's columns and `prediction`, or its rules."""
    EXPORT_OPTIONS.check({"format": format, "dialect": dialect, "table": table, "out": out})
    opened = load_model(model)
    text = (
        opened.fitted.as_rules()
        if format == "rules"
        else _select(opened, dialect.removesuffix("ql"), table)
    )
    if out is not None:
        write_bytes(apart_from(Path(out).expanduser(), opened.files), f"{text}\n".encode())
    return text


EXPORT_OPTIONS = Options(export)


def _select(model: Model, dialect: Any, table: str | None) -> str:
    from sqlglot import exp

    from orebody.models.sql import ALIAS, Reader
    from orebody.table import sql

    if texts := [each.source for each in model.features if each.term]:
        raise InputError(f"The model reads the words of {texts[0]}, which SQL cannot. Use predict.")
    stem, is_file, _ = model.training.source.partition(".")
    parts = (
        table.split(".")
        if table is not None
        else [stem if stem and (is_file or stem.isidentifier()) else "data"]
    )
    if len(parts) > 3 or not all(parts):
        raise InputError(
            f"--table cannot be '{table}'. Write NAME, SCHEMA.NAME or CATALOG.SCHEMA.NAME."
        )
    names = dict(zip(("this", "db", "catalog"), map(sql.name, reversed(parts)), strict=False))
    source = exp.Table(**names, alias=exp.TableAlias(this=sql.name(ALIAS)))
    prediction = model.fitted.as_sql(Reader(dialect))
    if model.goal.is_amount:
        prediction = sql.cast(prediction, "double")
    query = sql.select(source, sql.all_columns(ALIAS), sql.named(prediction, "prediction"))
    return query.sql(dialect, copy=False, pretty=True, max_text_width=200)
