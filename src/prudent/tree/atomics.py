"""The atomic operations that let threads share a tree without locks."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic  # whose results are called without their first argument


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, [arguments[1]])


@intrinsic
def fetch_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add `amount` to `array[index]`, and return what was there."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        amount = context.cast(builder, arguments[2], types.int64, array.dtype)
        return builder.atomic_rmw("add", address, amount, "monotonic")

    return array.dtype(array, types.intp, types.int64), emit


@intrinsic
def claim(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store `value` if `array[index]` is 0, and say whether it was. Earlier writes land first."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        word = context.cast(builder, arguments[2], value, array.dtype)
        return builder.extract_value(builder.cmpxchg(address, word.type(0), word, "seq_cst"), 1)

    return types.boolean(array, types.intp, value), emit


@intrinsic
def publish(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store `value`, after every earlier write has landed."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        word = context.cast(builder, arguments[2], value, array.dtype)
        builder.store_atomic(word, address, "release", array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, types.intp, value), emit
