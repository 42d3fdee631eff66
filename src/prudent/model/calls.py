"""The kernels' side of a port: calls by address, which keep a kernel cacheable on disk."""

from typing import Any

from llvmlite import ir
from numba import extending, types

from prudent.model import sampler
from prudent.model.slots import CALLBACK, DONE, ENTRY, HANDLE, RECORD, RNG, SCRATCH

WORD = ir.IntType(64)
intrinsic: Any = extending.intrinsic  # its type hints don't drop the first argument, as calls do


def _slot(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return lambda at: builder.gep(data, [WORD(at) if isinstance(at, int) else at])


@intrinsic
def call(_: Any, words: Any, entry: Any) -> Any:
    """Run one of the port's calls. False means: return to Python, and call `port.check()`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = _slot(context, builder, words, arguments[0])

        def jump(address: Any, *slots: int) -> Any:
            kind = ir.FunctionType(WORD, [WORD] * len(slots)).as_pointer()
            values = [builder.load(slot(at)) for at in slots]
            return builder.call(builder.inttoptr(address, kind), values)

        address, counter = builder.load(slot(arguments[1])), builder.load(slot(RNG))
        builder.store(WORD(0), slot(DONE))
        with builder.if_then(builder.icmp_signed("!=", address, WORD(0)), likely=True):
            builder.store(jump(address, RECORD, SCRATCH), slot(DONE))
        # Whatever compiled code can't finish, the interpreter does over with the same draws.
        unfinished = builder.icmp_signed("==", builder.load(slot(DONE)), WORD(0))
        with builder.if_then(unfinished, likely=False):
            builder.store(counter, slot(RNG))
            builder.store(builder.add(arguments[1], WORD(1)), slot(ENTRY))
            jump(builder.load(slot(CALLBACK)), HANDLE)
        return builder.icmp_signed("!=", builder.load(slot(DONE)), WORD(0))

    return types.boolean(words, types.int64), generate


@intrinsic
def real(_: Any, words: Any, at: Any) -> Any:
    """The float at `words[at]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = _slot(context, builder, words, arguments[0])
        return builder.bitcast(builder.load(slot(arguments[1])), ir.DoubleType())

    return types.float64(words, types.int64), generate


@intrinsic
def set_real(_: Any, words: Any, at: Any, value: Any) -> Any:
    """Put a float at `words[at]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = _slot(context, builder, words, arguments[0])
        builder.store(builder.bitcast(arguments[2], WORD), slot(arguments[1]))
        return context.get_dummy_value()

    return types.none(words, types.int64, types.float64), generate


@intrinsic
def uniform(_: Any, words: Any) -> Any:
    """A number in [0, 1) from the port's generator."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_uniform(builder, _slot(context, builder, words, arguments[0])(RNG))

    return types.float64(words), generate


def emit_uniform(builder: Any, counter: Any, tag: Any = lambda access: access) -> Any:
    """`sampler.uniform` in machine words."""
    wide = ir.IntType(128)
    state = builder.add(tag(builder.load(counter)), WORD(sampler.STRIDE))
    tag(builder.store(state, counter))
    scrambled = builder.xor(state, WORD(sampler.SCRAMBLE))
    product = builder.mul(builder.zext(state, wide), builder.zext(scrambled, wide))
    bits = builder.trunc(builder.xor(builder.lshr(product, wide(64)), product), WORD)
    fraction = builder.sitofp(builder.lshr(bits, WORD(11)), ir.DoubleType())
    return builder.fmul(fraction, ir.DoubleType()(2.0**-53))
