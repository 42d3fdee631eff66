"""Models with answers that can be worked out apart from the search."""

import random
from functools import cache

import prudent


class Graph(prudent.Model):
    """`moves[state][action]` lists (probability, successor, reward); other states end the run."""

    def __init__(self, moves, players=None, finals=None, **settings):
        self.moves, self.players, self.finals = moves, players or {}, finals or {}
        vars(self).update(settings)

    def start(self, chance):
        return next(iter(self.moves))

    def actions(self, state):
        return list(self.moves.get(state, ()))

    def step(self, state, action, chance):
        outcomes = self.moves[state][action]
        drawn = chance.pick([outcome[0] for outcome in outcomes]) if len(outcomes) > 1 else 0
        return outcomes[drawn][1:]

    def final_reward(self, state):
        return self.finals.get(state, 0)


class Game(Graph):
    def player(self, state):
        return self.players.get(state, 0)


def sure(successor, reward=0):
    return [(1, successor, reward)]


def random_model(seed, *, chance, game, cyclic=False, **settings):
    """Eight states with integer rewards, so that ties are common."""
    rng = random.Random(seed)

    def outcomes(state):
        weights = [rng.randint(1, 3) for _ in range(2 if rng.random() < chance else 1)]
        onward = range(10) if cyclic else range(state + 1, min(state + 5, 10))
        return [
            (w / sum(weights), rng.choice(onward), rng.choice([0, 0, 1, -1, 3])) for w in weights
        ]

    moves = {s: {a: outcomes(s) for a in range(rng.randint(1 + (s == 0), 3))} for s in range(8)}
    players = {state: rng.randrange(2) for state in moves}
    finals = {state: rng.randint(-2, 2) for state in range(10)}
    return (Game if game else Graph)(moves, players, finals, **settings)


def exact_q(model, state):
    """By backward induction; an endless model is cut where the discount has made it immaterial."""
    discount = getattr(model, "discount", 1)

    @cache
    def value(state, left):
        if not left or state not in model.moves:
            return model.final_reward(state)
        least = model.player(state) != getattr(model, "minimize", False)
        return (min if least else max)(q(state, left).values())

    def q(state, left):
        return {
            action: sum(p * (reward + discount * value(to, left - 1)) for p, to, reward in outcomes)
            for action, outcomes in model.moves[state].items()
        }

    horizon = getattr(model, "horizon", 60)
    return value(state, horizon), q(state, horizon)
