"""A model's file: one JSON object of numbers and text, so that opening it can run nothing."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, FiniteFloat, ValidationError

from orebody.core.errors import InputError
from orebody.core.fence import require_inside
from orebody.core.files import write_bytes
from orebody.core.words import Format
from orebody.models.fitted import FAMILIES
from orebody.models.goal import MOST_CLASSES, Goal
from orebody.models.model import Model
from orebody.models.storable import Stored
from orebody.models.training import Training
from orebody.prepare.encoding import Feature

VERSION = 1

ModelOrFile = Model | str | os.PathLike[str]

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\{)")
_MARK = "orebody model"


class _Heading(Stored):
    format: Literal["orebody model"]
    version: int


class _Goal(Stored):
    name: str
    classes: list[str] | list[bool] | list[int] | list[float] = Field(max_length=MOST_CLASSES)
    positive: int
    costs: list[list[float]] | None
    shown_as: Format
    cuts: tuple[FiniteFloat, ...] = ()

    def restored(self) -> Goal:
        count, costs = len(self.classes), None if self.costs is None else np.array(self.costs)
        fits = costs is None or (
            costs.shape == (count, count) and 0 <= costs.min() < costs.max() < np.inf
        )
        if not fits or not 0 <= self.positive < max(count, 1) or len(set(self.classes)) < count:
            raise ValueError("its classes do not match their costs")
        if self.shown_as.places not in (None, *range(13)) or self.shown_as.digits is not None:
            raise ValueError("its format is unsound")
        if list(self.cuts) != sorted(set(self.cuts)):
            raise ValueError("its cuts are out of order")
        classes = pl.Series(self.classes)
        return Goal(self.name, classes, self.positive, costs, self.shown_as, self.cuts)


class _File(_Heading):
    family: str
    analysis: str
    options: dict[str, Any]
    goal: _Goal
    features: list[Feature]
    learned: dict[str, Any]
    training: Training


def write(model: Model, path: Path) -> None:
    goal = model.goal
    content = _File(
        format="orebody model",
        version=VERSION,
        family=model.fitted.family,
        analysis=model.analysis,
        options=model.options,
        goal=_Goal(
            name=goal.name,
            classes=goal.classes.to_list(),
            positive=goal.positive,
            costs=None if goal.costs is None else goal.costs.tolist(),
            shown_as=goal.shown_as,
            cuts=goal.cuts,
        ),
        features=list(model.features),
        learned=model.fitted.stored(),
        training=model.training,
    )
    write_bytes(path, content.model_dump_json().encode() + b"\n")


def load_model(model: ModelOrFile) -> Model:
    """Opens a model that `--save` or `Model.save` wrote."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"A model is a result's `model` or a saved file, not {type(model).__name__}."
        )
    path = Path(model).expanduser()
    require_inside(path)
    text = _text_of(path)
    try:
        version = _Heading.model_validate_json(text).version
        if version > VERSION:
            raise InputError(
                f"{path.name} is a model of format {version}, and this Orebody opens up to "
                f"{VERSION}. Upgrade Orebody."
            )
        file = _File.model_validate_json(text)
        if file.family not in FAMILIES:
            raise InputError(
                f"{path.name} is a kind of model that this Orebody lacks. Upgrade Orebody."
            )
        module, name = FAMILIES[file.family]
        goal = file.goal.restored()
        if not goal.is_amount and file.training.baseline not in range(len(goal.classes)):
            raise ValueError("its baseline is not a class")
        fitted = getattr(import_module(module), name).restored(goal, file.features, file.learned)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        if _MARK.encode() not in text:
            raise _not_a_model(path) from None
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"The model in {path.name} is damaged ({cause}). Save it again.") from None
    return Model(fitted, file.analysis, file.options, lambda: file.training, files=[path])


def _text_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(4096)
            if not (opening := _START.match(start)):  # before reading what may be a huge table
                raise _not_a_model(path)
            return start[opening.end() :] + file.read()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from error


def _not_a_model(path: Path) -> InputError:
    return InputError(
        f"{path.name} is not an Orebody model. A model is what --save writes, and is named before "
        "the data."
    )
