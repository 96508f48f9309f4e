"""Runs of floats that a kernel holds in vector registers, where numba would keep them in memory."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _zeros(typing_context: Any) -> Any:
    return _Lanes()(), lambda *_: _VECTOR(None)


def _add_scaled(typing_context: Any, array: Any, start: Any, scale: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run = builder.load(_address(context, builder, signature, arguments), align=4)
        scales = builder.insert_element(_VECTOR(None), arguments[2], ir.IntType(32)(0))
        scales = builder.shuffle_vector(scales, scales, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.fadd(arguments[3], builder.fmul(run, scales, flags=["contract"]), flags=["contract"])

    return total(array, types.int64, types.float32, total), generate


def _store(typing_context: Any, array: Any, start: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, total), generate


#: In a kernel, with `run` for `array.flat[start : start + LANES]` of contiguous float32: `zeros()` starts a
#: total, `add_scaled(array, start, scale, total)` is total + scale × run, and `store` writes one to a run.
zeros: Callable[[], Any] = cast(Any, intrinsic(_zeros))
add_scaled: Callable[[Any, Any, Any, Any], Any] = cast(Any, intrinsic(_add_scaled))
store: Callable[[Any, Any, Any], None] = cast(Any, intrinsic(_store))
