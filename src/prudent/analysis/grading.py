"""How far a policy falls short of the optimum, exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, NamedTuple

import numpy as np

from prudent.display.document import Document, Shown, Table
from prudent.display.progress import progress
from prudent.exact.policies import depends_on_time, is_array
from prudent.exact.solution import Solution
from prudent.exact.solving import evaluate, solve
from prudent.model.policy import as_policy, illegal_action
from prudent.probability.dist import Dist
from prudent.tree.searcher import Searcher

WORST_SHOWN = 10


class Mistake(NamedTuple):
    state: Any
    time: int
    action: Any
    best: Any
    loss: float  # what that one move costs, if play is perfect after it


@dataclass(frozen=True, repr=False)
class Grade(Shown):
    """`regret` is the value lost by following the policy from the start, or on average over all
    states where there is no start. In a game it is the loss against the best reply to the policy,
    from the seat where that is largest.

    `mistakes` is the share of `decisions` (states with a choice) where the move is not optimal.
    """

    regret: float
    error: float  # a proven bound on the error of `regret`
    mistakes: float
    decisions: int
    worst: list[Mistake]

    def document(self) -> Document:
        facts = {
            "regret": f"{self.regret:.6g} (to within {self.error:.1g})",
            "mistakes": f"{self.mistakes:.2%} of {self.decisions:,} decisions",
        }
        columns = dict(zip(Mistake._fields, zip(*self.worst, strict=True), strict=False))
        if not any(columns.get("time", ())):
            columns.pop("time", None)
        return Document("Grade", facts, [Table(columns, "The worst mistakes")] * bool(columns))


def grade(model: Any, policy: Any, **criterion: Any) -> Grade:
    """Measure `policy` against the exact solution. The keywords are those of `solve`.

    The policy is asked once in each state, and a `Searcher` searches each from scratch.
    """
    best = solve(model, **criterion)
    mdp, horizon = best.mdp, best.criterion.horizon
    if is_array(policy):
        policy = evaluate(model, policy, **criterion)
    timed = depends_on_time(policy, mdp, horizon)
    answers: dict[tuple[Any, int], Any] = {}
    wrong, decisions, worst = 0.0, 0, list[Mistake]()
    with progress("Grading") as update:
        for time in range(1 if horizon is None else horizon):
            choices, q, optimal = (
                best.choices(time),
                best.pair_values(time),
                best.optimal_pairs(time),
            )
            live = (choices >= 0) & ~np.isnan(best.at(time)[0])
            positions = np.flatnonzero(live & (np.diff(mdp.table.state_ptr) > 1)).tolist()
            states, when = [mdp.states[position] for position in positions], time * timed
            unasked = [state for state in states if (state, when) not in answers]
            for state, answer in zip(unasked, _ask(policy, best, unasked, when), strict=True):
                answers[state, when] = answer
                update(note=f"{len(answers):,} states")
            found = []
            for position, state in zip(positions, states, strict=True):
                pairs = dict(zip(mdp.actions(state), mdp.pairs_of(position), strict=True))
                answer, ideal = answers[state, when], choices[position]
                for action, share in answer.items() if isinstance(answer, Dist) else [(answer, 1)]:
                    if action not in pairs:
                        raise illegal_action(state, action, pairs)
                    if not optimal[pairs[action]]:
                        wrong += float(share)
                        loss = abs(float(q[ideal]) - float(q[pairs[action]]))
                        better = mdp.action_names[int(mdp.pair_action[ideal])]
                        found.append(Mistake(state, time, action, better, loss))
            decisions += len(states)
            worst = nlargest(WORST_SHOWN, worst + found, key=lambda mistake: mistake.loss)

    def at_time(state: Any, time: int) -> Any:
        key = state, time * timed
        return answers[key] if key in answers else mdp.actions(state)[0]

    frozen = at_time if timed else lambda state: at_time(state, 0)
    lost, error = regret(best, frozen, **criterion)
    return Grade(lost, error, wrong / max(decisions, 1), decisions, worst)


def regret(best: Solution, policy: Any, **criterion: Any) -> tuple[float, float]:
    """What `policy` loses beside `best`, and a bound on the error of that figure."""
    mdp = best.mdp
    if mdp.player is None:
        outcomes = [evaluate(mdp, policy, **criterion)]
    else:
        fixed = dict(criterion.pop("against", None) or {})
        seats = set(mdp.player.tolist()) - fixed.keys()
        outcomes = [solve(mdp, against=fixed | {seat: policy}, **criterion) for seat in seats]
    error = best.error + max(outcome.error for outcome in outcomes)
    return max(_gap(best, outcome) for outcome in outcomes), error


def _ask(policy: Any, best: Solution, states: Sequence[Any], time: int) -> Iterator[Any]:
    if not isinstance(policy, Searcher):
        rule = as_policy(policy, best.mdp, best.criterion.horizon)
        yield from (rule(state, time) for state in states)
        return
    # Roots share the clock and the bound on memory, so only small searches go together.
    options = policy.options
    together = 1 if options.seconds is not None else 1 + 50_000 // (options.simulations or 1)
    for start in range(0, len(states), together):
        policy.reset()
        yield from policy.search_many(states[start : start + together], time).actions


def _gap(best: Solution, other: Solution) -> float:
    weights = np.ones(len(best.states)) if best.mdp.start is None else best.mdp.start
    differ = (weights > 0) & (best.values != other.values)
    return float(abs(best.values[differ] - other.values[differ]) @ weights[differ] / weights.sum())
