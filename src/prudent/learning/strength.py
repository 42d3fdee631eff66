"""How well an agent plays: exactly where the model can be solved, else against rollout search."""

import math
from contextlib import suppress
from time import monotonic
from typing import Any

import numpy as np

from prudent.analysis.grading import regret
from prudent.errors import ModelError, NotConverged
from prudent.exact.solving import solve
from prudent.learning.agent import Agent
from prudent.learning.games import Games
from prudent.learning.survey import observed
from prudent.learning.task import Task
from prudent.runtime.arrays import Floats, owners
from prudent.table.exploration import explore
from prudent.tree.searcher import Searcher

MOST_STATES = 250_000  # times the horizon
SIMULATIONS = 16  # the agent's, in a match
MOST_GAMES, LONGEST = 200, 1000
Estimate = tuple[float, float, float]  # with a lower and an upper limit


def yardstick(model: Any, task: Task, length: float, seconds: float) -> "Regret | Match":
    """One whose preparation, and each use, takes about `seconds` at most."""
    with suppress(ModelError, NotConverged, TimeoutError):
        return Regret(model, task, seconds)
    return Match(model, task, length, seconds)


class Regret:
    """The exact loss of the bare network; in a game, against the best reply from its worse seat."""

    name = "exact regret"

    def __init__(self, model: Any, task: Task, seconds: float) -> None:
        left, last = max(seconds, 1), monotonic()

        def too_late(_: Any) -> bool:
            nonlocal left, last
            left -= min(monotonic() - last, 0.1)  # a longer pause is compilation
            last = monotonic()
            if left < 0:
                raise TimeoutError
            return False

        self.criterion, self._asked = task.criterion, dict(vars(task.criterion))
        if task.average:
            self._asked |= {"average": True, "discount": None}
        horizon = task.criterion.horizon
        most = max(1, MOST_STATES // (horizon or 1))
        self.mdp = mdp = explore(model, most, stop=too_late, horizon=horizon)
        self._best = solve(mdp, **self._asked)
        self._live = np.flatnonzero(np.diff(mdp.table.state_ptr))
        self._observations = observed(model, [mdp.states[k] for k in self._live], task.shape)

    def __call__(self, agent: Agent) -> Estimate:
        self._agent = agent
        found = regret(self._best, self, **self._asked)[0]
        return found, found, found

    # To the solver, this is the agent as a policy that answers for all states at once.

    def action(self, state: Any, time: int = 0) -> Any:
        return self._agent.action(state, time)

    def pair_probabilities(self, time: int) -> Floats:
        agent, ptr = self._agent, self.mdp.table.state_ptr
        inputs = agent.task.inputs(self._observations, time)
        parts = np.array_split(inputs, 1 + len(inputs) // 2048)
        logits = np.concatenate([agent.network.predict(part)[0] for part in parts])
        row = owners(np.append(ptr[self._live], ptr[-1]))
        liking = logits[row, np.array(agent.columns(self.mdp.action_names))[self.mdp.pair_action]]
        weights = np.zeros(len(liking))
        weights[np.lexsort((-liking, row))[ptr[self._live]]] = 1
        return weights


class Match:
    """What the agent earns beyond search with random rollouts, with a 95% confidence interval.

    In a game they meet, and take the seats in turn. Otherwise each plays alone.
    """

    def __init__(self, model: Any, task: Task, length: float, seconds: float) -> None:
        self._model, self._task = model, task
        self._moves = 100 if task.average else int(min(LONGEST, 1 + task.fading))
        games = Games(model, task, 1, 0)
        self._seats = max(2, task.sides) if games.engine.is_game else 1
        games.begin(np.arange(1), 0)
        for _ in range(2):  # the first may compile
            began = monotonic()
            self._rival(2000).search_many(*games.roots())
        affordable = seconds / (monotonic() - began) * 2000 / min(2 * length, self._moves)
        self._simulations = next((n for n in (1000, 100) if affordable > 100 * n), 10)
        self._games = self._seats * int(np.clip(affordable / self._simulations, 8, MOST_GAMES) // 2)
        self.name = f"lead over search with {self._simulations:,} rollouts"
        self._par = self._play(None) if self._seats == 1 else 0.0

    def __call__(self, agent: Agent) -> Estimate:
        from scipy.special import stdtrit

        leads = (self._play(agent) - self._par) * (-1 if self._task.criterion.minimize else 1)
        mean, count = float(leads.mean()), len(leads)
        reach = float(stdtrit(count - 1, 0.975) * leads.std(ddof=1) / math.sqrt(count))
        # Equal results still leave room for 3 in `count` to differ.
        reach, bound = reach or 6 * abs(mean) / count, self._task.bound or math.inf
        return mean, max(mean - reach, -bound), min(mean + reach, bound)

    def _rival(self, simulations: int) -> Searcher:
        return Searcher(self._model, simulations=simulations, seed=0, **vars(self._task.criterion))

    def _play(self, agent: Agent | None) -> Floats:
        """What the agent's seat earns in each episode; without one, what the rival earns there."""
        task, count = self._task, self._games
        games, live = Games(self._model, task, count, 0), np.arange(count)
        games.begin(live, 0)
        rival = self._rival(self._simulations)
        ours = Searcher(self._model, evaluator=agent, simulations=SIMULATIONS) if agent else rival
        seat, totals, weight = live % self._seats, np.zeros((count, task.sides)), np.ones(count)
        for _ in range(self._moves):
            actions = np.empty(len(live), np.int64)
            own = games.boards.players[live] == seat[live]
            for searcher, turn in ((ours, own), (rival, ~own)):
                if turn.any():
                    searcher.reset()
                    actions[turn] = searcher.search_many(*games.roots(live[turn])).packed_actions
            moved = games.move(live, actions)
            totals[live] += weight[live, None] * moved.rewards
            weight[live] *= 1 if task.average else moved.discounts
            if not len(live := live[~moved.ended]):
                break
        if task.average:
            totals /= np.maximum(games.boards.times, 1e-300)[:, None]
        if task.sides == 1:
            return totals[:, 0] * (1 - 2 * seat)
        own = totals[np.arange(count), seat]
        return own - (totals.sum(1) - own) / (task.sides - 1)
