"""64 floats of 32 bits as one value inside a kernel, which stays in the processor's registers.

Numba turns a loop into vectors, but keeps its running values in memory. The cache of
`core.kernels` watches this file.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

LANES = 64

_FLOATS, _WHOLES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _LanesType(numba.types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _LanesType()


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    one = builder.insert_element(kind(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _WHOLES(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _FLOATS.as_pointer())


def _taken(_typing: Any, array: Any, _at: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return _LANES(array, numba.int64), emit


def _put(_typing: Any, array: Any, _at: Any, _lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return numba.void(array, numba.int64, _LANES), emit


def _all_of(_typing: Any, _value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0], _FLOATS)

    return _LANES(numba.float32), emit


def _plus_times(_typing: Any, _total: Any, _lanes: Any, _factor: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        factor = _repeated(builder, arguments[2], _FLOATS)
        product = builder.fmul(arguments[1], factor, flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _LANES(_LANES, _LANES, numba.float32), emit


def _tagged(_typing: Any, _lanes: Any, _mask: Any, _tag: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kept = _repeated(builder, builder.not_(arguments[1]), _WHOLES)
        cleared = builder.and_(builder.bitcast(arguments[0], _WHOLES), kept)
        marked = builder.or_(cleared, _repeated(builder, arguments[2], _WHOLES))
        return builder.bitcast(marked, _FLOATS)

    return _LANES(_LANES, numba.int32, numba.int32), emit


def _picking(comparison: str) -> Any:
    def pick(_typing: Any, _first: Any, _second: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

        return _LANES(_LANES, _LANES), emit

    return intrinsic(pick)


taken: Callable[[Any, int], Any] = intrinsic(_taken)  # from a place in an array, counted flat
put: Callable[[Any, int, Any], None] = intrinsic(_put)
all_of: Callable[[Any], Any] = intrinsic(_all_of)
plus_times: Callable[[Any, Any, Any], Any] = intrinsic(_plus_times)  # total + lanes * number
tagged: Callable[[Any, int, int], Any] = intrinsic(_tagged)  # the bits of a mask become a tag's
lesser: Callable[[Any, Any], Any] = _picking("<")
greater: Callable[[Any, Any], Any] = _picking(">")
