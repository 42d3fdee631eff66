"""The machine's side of a port's methods, and of the few functions that need raw words."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from prudent.model import policy, sampler, slots
from prudent.model.calls import emit_uniform
from prudent.model.compiler import arithmetic, library, objects, prelude, sequences
from prudent.model.compiler.emitter import ADDRESS, FUEL, HEADS, ITEMS, REAL, WORD, Emitter, integer
from prudent.model.compiler.values import NOTHING, NUMERIC, Unsupported, Value, compound, size
from prudent.model.counts import Counts
from prudent.model.expansion import HELD, Expansion
from prudent.model.kinds import FLOAT, INT, NONE, NUMBER, Kind
from prudent.model.packing import PACKED, Layout, scalars
from prudent.model.port import Port

_NONE = Value(NONE)
_INFINITY = float("inf")


class Shapes(NamedTuple):
    """What compiled code assumes of a model, besides the kinds of its parameters."""

    state: Layout
    action: Layout
    streams: int


def conform(e: Emitter, value: Value, kind: Kind) -> Value:
    """`value` as a state or an action of `kind`. Give up if it is not one."""
    form = kind.form
    if form == "optional":
        if value.form == "optional":
            inner = lambda: conform(e, value.parts[0], kind)  # noqa: E731
            return e.either(e.test(value.word, "!=", 0), inner, lambda: e.widen(_NONE, kind))
        return e.widen(value if value.form == "none" else conform(e, value, kind.parts[0]), kind)
    if form == value.form == "none":
        return value
    value = e.present(value)
    if value.form in NUMERIC and value.kind.names:
        if not e.unit.numpy_states:
            e.unit.numpy_states = e.unit.stale = True
        value = value.of_origin()
    if form == value.form == "struct" and value.kind.cls is kind.cls:
        parts = [conform(e, *pair) for pair in zip(value.parts, kind.parts, strict=True)]
        return compound(form, parts, kind.cls, kind.names)
    if (
        form == "tuple"
        and sequences.family(value.kind) is tuple
        and value.kind.cls in (None, kind.cls)
    ):
        parts = sequences.unpack(e, value, len(kind.parts)).parts
        return compound(
            "tuple", [conform(e, *pair) for pair in zip(parts, kind.parts, strict=True)], kind.cls
        )
    if form == "float" and value.form in NUMERIC:
        number = e.as_real(value, exact=True)
        e.require(
            e.below(number, 2.0**53) if kind == NUMBER else e.b.fcmp_ordered("ord", number, number)
        )
        return e.real(number, kind)
    if form in NUMERIC and value.form in NUMERIC and value.kind != FLOAT:
        whole = _whole(e, value)
        if form == "bool":
            e.require(e.test(whole.word, "<=", 1, False))
        return Value(kind, whole.words)
    if form in ("text", "enum") and value.kind == kind:
        return value
    raise e.give_up()


def _whole(e: Emitter, value: Value) -> Value:
    whole = arithmetic.to_whole(e, value)
    if value.form == "float":
        e.require(e.b.fcmp_ordered("==", e.as_real(whole), e.as_real(value)))
    return whole


def _settle(e: Emitter, value: Value) -> Value:
    """Long tuples move to memory, where an index costs one load."""
    if value.form not in ("tuple", "struct"):
        return value
    parts = [_settle(e, part) for part in value.parts]
    settled = compound(value.form, parts, value.kind.cls, value.kind.names)
    long = len(value.parts) > 6 and len(set(value.kind.parts)) == 1 and not value.kind.cls
    return sequences.as_run(e, settled) if long else settled


def _pack(e: Emitter, layout: Layout, value: Value, address: Any) -> None:
    """`packing.pack`. A conformed value has one word for each field."""
    words, numbers = [WORD(0)] * layout.width, conform(e, value, layout.kind).words
    for number, kind, (word, shift, bits) in zip(
        numbers, scalars(layout.kind), layout.fields, strict=True
    ):
        if kind.form == "float":
            number = e.real(e.b.fadd(e.b.bitcast(number, REAL), REAL(0))).word  # -0.0 equals 0.0
        elif bits < 64:
            e.require(e.test(e.b.add(number, WORD(1 << bits - 1)), "<", 1 << bits, False))
            number = e.b.shl(e.b.and_(number, WORD((1 << bits) - 1)), WORD(shift))
        words[word] = e.b.or_(words[word], number)
    e.require(e.test(words[0], ">=", PACKED))
    e.store(words, address, "port")


def _unpack(e: Emitter, layout: Layout, address: Any) -> Value:
    words = e.load(Kind("tuple", None, (INT,) * layout.width), address, "port").words
    e.require(e.test(words[0], ">=", PACKED))
    numbers = (
        e.b.ashr(e.b.shl(words[word], WORD(64 - shift - bits)), WORD(64 - bits))
        for word, shift, bits in layout.fields
    )
    value = Value(layout.kind, tuple(numbers))
    return _settle(e, conform(e, value, layout.kind))


def _model(e: Emitter, port: Value, name: str, *args: Value, ending: Any) -> Value:
    method = objects.attribute(e, objects.attribute(e, port, "model"), name)
    return e.unit.call(e, method, list(args), {}, ending)


def _state(e: Emitter, value: Value) -> Value:
    return conform(e, value, e.unit.shapes.state.kind)


def _finite(e: Emitter, value: Value) -> Value:
    value = e.present(value)
    if value.form not in NUMERIC:
        raise e.give_up()
    if value.form == "float":
        e.require(e.below(e.as_real(value), _INFINITY))
    return e.real(e.as_real(value))


def _reward(e: Emitter, value: Value) -> Value:
    """`results.amounts`."""
    streams, value = e.unit.shapes.streams, e.present(value)
    if sequences.family(value.kind) is tuple:
        return compound(
            "tuple", [_finite(e, it) for it in sequences.unpack(e, value, streams).parts]
        )
    amount = _finite(e, value)
    if streams > 1:
        e.require(e.b.fcmp_ordered("==", e.as_real(amount), REAL(0)))
    return compound("tuple", [amount] * streams)


def _outcome(e: Emitter, result: Value) -> Value:
    """`results.split`."""
    result = e.present(result)
    if result.form != "tuple" or len(result.parts) not in (2, 3):
        raise Unsupported("one return of step gives tuples of different lengths")
    successor, reward, duration = [*result.parts, integer(1)][:3]
    if duration.form == "bool":
        raise e.give_up()
    duration = _finite(e, duration)
    e.require(e.b.fcmp_ordered(">=", e.as_real(duration), REAL(0)))
    return compound("tuple", [_state(e, successor), _reward(e, reward), duration])


def _legal(e: Emitter, actions: Value) -> Value:
    """Any iterable as a range or a run, so that the returns of `actions` needn't agree."""
    actions = sequences.iterable(e, actions)
    held = actions.kind.cls.kind() if actions.form == "list" else actions.kind.parts
    if actions.form in ("list", "tuple") and not held:
        return Value(NOTHING)
    return actions if actions.form == "range" else sequences.as_run(e, actions, Sequence)


def _actions(e: Emitter, port: Value, state: Value) -> Value:
    actions = _model(e, port, "actions", state, ending=_legal)
    e.require(e.test(sequences.length(e, actions), "<=", slots.MOST_ACTIONS))
    return actions


def _start(e: Emitter, port: Value) -> Value:
    return _settle(e, _model(e, port, "start", objects.attribute(e, port, "chance"), ending=_state))


def _play(e: Emitter, port: Value, state: Value, action: Value) -> list[Value]:
    chance = objects.attribute(e, port, "chance")
    return _model(e, port, "step", state, action, chance, ending=_outcome).parts


def _step(e: Emitter, port: Value, state: Value, action: Value) -> Value:
    successor, reward, duration = _play(e, port, state, action)
    e.release()
    return compound("tuple", [_settle(e, successor), reward, duration])


def _emit(e: Emitter, port: Value, at: Value, state: Value, action: Value) -> Value:
    marks = {half: e.b.load(e.slot(half)) for half in (ITEMS, HEADS, FUEL)}
    successor, reward, duration = _play(e, port, state, action)
    for half, mark in marks.items():
        e.b.store(mark, e.slot(half))
    batch, layout = objects.attribute(e, port, "batch"), e.unit.shapes.state

    def place(name: str, width: int) -> Any:
        return e.offset(objects.attribute(e, batch, name).word, at.word, width)

    _pack(e, layout, successor, place("successors", layout.width))
    e.store(reward.words, place("rewards", size(reward.kind)), "port")
    e.store(duration.words, place("durations", 1), "port")
    return _NONE


def _player(e: Emitter, port: Value, state: Value) -> Value:
    player = arithmetic.numeric(e, _model(e, port, "player", state, ending=None), whole=True)
    e.require(e.test(player.word, "<", max(2, e.unit.shapes.streams), False))
    return integer(player.word)


def _put_state(e: Emitter, port: Value, ints: Value, at: Value, state: Value) -> Value:
    _pack(e, e.unit.shapes.state, state, e.offset(ints.word, at.word))
    return _NONE


def _put_actions(e: Emitter, port: Value, ints: Value, at: Value, actions: Value) -> Value:
    with e.loop(sequences.length(e, actions)) as index:
        address = e.offset(ints.word, e.b.add(at.word, index))
        _pack(e, e.unit.shapes.action, sequences.item(e, actions, index), address)
    return _NONE


def _put_numbers(e: Emitter, port: Value, at: Value, numbers: Value) -> Value:
    address, count = (
        e.offset(objects.attribute(e, port, "reals").word, at.word),
        e.entry.alloca(WORD),
    )
    e.b.store(WORD(0), count)

    def put(value: Value) -> None:
        value = e.present(value)
        if value.form in NUMERIC:
            done = e.b.load(count)
            e.require(e.test(done, "<", slots.MOST_ACTIONS))
            e.store(e.real(e.as_real(value)).words, e.offset(address, done), "port")
            e.b.store(e.b.add(done, WORD(1)), count)
        elif value.form == "tuple":
            for part in value.parts:
                put(part)
        elif value.form in sequences.INDEXED:
            with e.loop(sequences.length(e, value)) as index:
                put(sequences.item(e, value, index))
        else:
            raise Unsupported("observe returns something other than lists of numbers")

    put(numbers)
    return integer(e.b.load(count))


def _ask(e: Emitter, *arguments: Value) -> Value:
    raise e.give_up()


def _release(e: Emitter, port: Value) -> Value:
    e.release()
    return _NONE


def _uniform(e: Emitter, counter: Value) -> Value:
    return e.real(
        emit_uniform(e.b, e.b.inttoptr(counter.word, ADDRESS), lambda it: e.unit.tag(it, "port"))
    )


def _seek(e: Emitter, counter: Value, seed: Value, episode: Value, step: Value) -> Value:
    jumps = e.b.mul(episode.word, WORD(sampler.EPISODE)), e.b.mul(step.word, WORD(sampler.STEP))
    e.store([e.b.add(seed.word, e.b.add(*jumps))], counter.word, "port")
    return _NONE


_REPLACED: dict[Any, library.Rule] = {
    Port.start: _start,
    Port.actions: _actions,
    Port.step: _step,
    Port.player: _player,
    Port.final_reward: lambda e, port, state: _model(
        e, port, "final_reward", state, ending=_reward
    ),
    Port.estimate: lambda e, port, state: e.unit.call(
        e, objects.attribute(e, port, "heuristic"), [state], {}, _reward
    ),
    Port.nothing: lambda e, port: _reward(e, integer(0)),
    Port.get_state: lambda e, port, ints, at: _unpack(
        e, e.unit.shapes.state, e.offset(ints.word, at.word)
    ),
    Port.get_action: lambda e, port, ints, at: _unpack(
        e, e.unit.shapes.action, e.offset(ints.word, at.word)
    ),
    Port.put_state: _put_state,
    Port.put_actions: _put_actions,
    Port.put_numbers: _put_numbers,
    Port.release: _release,
    Port.ask: _ask,
    Expansion.budget: lambda e, port: integer(HELD),
    Expansion.emit: _emit,
    Expansion.flush: lambda e, port: _NONE,
    sampler.uniform: _uniform,
    sampler.seek: _seek,
    policy.clock: _whole,
    prelude.shorten: library.shorten,
    prelude.is_float: library.is_float,
    prelude.may_be_int: library.may_be_int,
    prelude.numpy_origin: library.numpy_origin,
    dataclasses.replace: library.replace,
}


RULES = {function.__code__: rule for function, rule in _REPLACED.items()}
RARE = {Counts.build.__code__, Counts.note_use.__code__}
