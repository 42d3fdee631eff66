"""What each call does. A driver is run by the interpreter, or compiled with the model inlined.

When compiled code gives up, the interpreter runs the driver again from the top. So a driver
changes its inputs only once nothing more can fail.
"""

from typing import Any

from prudent.model import slots


def start(port: Any) -> None:
    state = port.start()
    describe_state(port, state)
    port.put_state(port.ints, slots.STATE, state)


def describe(port: Any) -> None:
    describe_state(port, port.get_state(port.ints, slots.STATE))


def advance(port: Any) -> None:
    ints = port.ints
    counter = ints[slots.RNG]
    state = port.get_state(ints, slots.STATE)
    successor, reward, duration = port.step(state, port.get_action(ints, slots.ACTION))
    ints[slots.RANDOM] = int(ints[slots.RNG] != counter)
    port.reals[slots.DURATION] = duration
    put(port.reals, slots.REWARD, reward)
    describe_state(port, successor)
    port.put_state(ints, slots.STATE, successor)


def rollout(port: Any) -> None:
    ints, reals, choose = port.ints, port.reals, port.policy.choose
    state = port.get_state(ints, slots.STATE)
    discount, time, horizon = reals[slots.DISCOUNT], reals[slots.TIME], reals[slots.HORIZON]
    limit, steps, weight = ints[slots.STEP_LIMIT], 0, 1.0
    put(reals, slots.RETURN, port.nothing())
    while True:
        actions = port.actions(state)
        ended = len(actions) == 0 or time >= horizon
        if ended or steps >= limit:
            break
        state, reward, duration = port.step(state, choose(state, time, actions, port.chance))
        if any(reward):
            add(reals, slots.RETURN, reward, weight)
        weight *= discount if duration == 1 else discount**duration
        time += duration
        steps += 1
    if ended:
        add(reals, slots.RETURN, port.final_reward(state), weight)
    ints[slots.STEPS], ints[slots.CUT] = steps, int(not ended)


def observe(port: Any) -> None:
    state = port.get_state(port.ints, slots.STATE)
    port.ints[slots.COUNT] = port.put_numbers(slots.OBSERVATION, port.model.observe(state))


def estimate(port: Any) -> None:
    state = port.get_state(port.ints, slots.STATE)
    put(port.reals, slots.RETURN, port.estimate(state))


def describe_state(port: Any, state: Any) -> None:
    actions = port.actions(state)
    port.ints[slots.COUNT] = len(actions)
    port.put_actions(port.ints, slots.ACTIONS, actions)
    if len(actions):
        port.ints[slots.PLAYER] = port.player(state)
    else:
        port.ints[slots.PLAYER] = 0
        put(port.reals, slots.FINAL, port.final_reward(state))


def put(reals: Any, at: int, reward: tuple[float, ...]) -> None:
    for stream in range(len(reward)):
        reals[at + stream] = reward[stream]


def add(reals: Any, at: int, reward: tuple[float, ...], weight: float) -> None:
    for stream in range(len(reward)):
        reals[at + stream] += weight * reward[stream]
