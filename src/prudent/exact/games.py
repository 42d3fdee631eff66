"""Zero-sum games that can go on for ever undiscounted.

Good strategies are guessed from the game under a slight discount. Each is then proven by the best
reply to it, which is a problem for one player: the game's value lies between the two results.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from prudent.exact.discounted import discounted
from prudent.exact.goal import Goal
from prudent.exact.system import NOBODY, Answer, System, Undefined
from prudent.runtime.arrays import Floats, Ints, Mask

# Solves for one maximising player, given the pairs that were kept and the rewards' sign.
Reply = Callable[[System, Ints, float], Answer]


def by_best_replies(system: System, time: Floats | None, goal: Goal, reply: Reply) -> Answer:
    unclear = system.live
    for rate in (1e-3, 1e-7, 1e-14):
        leak = np.full(1, rate) if time is None else rate * time / time.max()
        slight = system._replace(keep=1 - leak, leak=leak)
        choice = discounted(slight, replace(goal, tolerance=max(rate / 1000, 1e-14))).choice
        with suppress(Undefined):
            floor = _reply_to(system, choice, ~system.minimizer, reply, -1.0)
            if goal.shortfall(floor) > 1:
                break  # a reply that can't be certified is not mended by other strategies
            ceiling = _reply_to(system, choice, system.minimizer, reply, 1.0)
            lower, upper = floor.lower, ceiling.upper
            answer = Answer(
                np.where(lower == upper, lower, (lower + upper) / 2), lower, upper, choice
            )
            if goal.shortfall(answer) <= 1:
                return answer
            if goal.shortfall(ceiling) > 1:
                break
            unclear = (
                floor.upper < ceiling.lower if (floor.upper < ceiling.lower).any() else unclear
            )
    raise Undefined(
        "This game can't be certified: play can go on for ever, and from {states} no pair of "
        "strategies was found that are best replies to each other. Add a discount or a horizon.",
        unclear,
    )


def _reply_to(system: System, choice: Ints, fixed: Mask, reply: Reply, sign: float) -> Answer:
    allowed = ~system.of_pairs(fixed)
    allowed[choice[fixed & system.live]] = True
    rest, pairs = system._replace(minimizer=NOBODY).restrict(allowed)
    return reply(rest, pairs, sign) if sign > 0 else reply(rest.negated(), pairs, sign).negated()
