"""The base of everything in a model's file, and arrays in it."""

import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

_LONGEST_LISTED = 2000  # numbers; a longer array is written as its bytes


class Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, ser_json_inf_nan="strings", ser_json_bytes="base64", val_json_bytes="base64"
    )


def _written(array: NDArray[Any]) -> dict[str, Any]:
    if array.size <= _LONGEST_LISTED:
        return {"shape": list(array.shape), "values": array.ravel().tolist()}
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"shape": list(array.shape), "bytes": base64.b64encode(content).decode()}


class _Array(BaseModel):
    shape: list[int]
    values: list[float] = []
    bytes: str | None = None


def _reader(kind: str, axes: int) -> PlainValidator:
    def read(given: Any) -> NDArray[Any]:
        if isinstance(given, np.ndarray):
            return np.ascontiguousarray(given, kind)
        found = _Array.model_validate(given)
        if found.bytes is None:
            array = np.array(found.values)
        else:
            array = np.frombuffer(base64.b64decode(found.bytes), f"<{kind}")
        ends = np.iinfo(kind) if kind[0] == "i" else np.finfo(kind)
        if len(found.shape) != axes or not ((ends.min <= array) & (array <= ends.max)).all():
            raise ValueError("an array is unsound")
        return array.astype(kind).reshape(found.shape)

    return PlainValidator(read)


Vector = Annotated[NDArray[Any], _reader("f8", 1), PlainSerializer(_written)]
Matrix = Annotated[NDArray[Any], _reader("f8", 2), PlainSerializer(_written)]
Indexes = Annotated[NDArray[Any], _reader("i4", 1), PlainSerializer(_written)]


def require(is_sound: object, what: str) -> None:
    if not is_sound:
        raise ValueError(f"its {what} are unsound")


def require_classes(present: NDArray[Any], count: int) -> None:
    """`present` must list some of so many classes in order, or for an amount, its one output."""
    is_inside = len(present) and present[0] >= 0 and present[-1] < max(count, 1)
    require(is_inside and (np.diff(present) > 0).all(), "classes")
