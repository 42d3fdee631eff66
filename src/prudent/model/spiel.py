"""OpenSpiel's games as models."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from prudent.errors import ModelError
from prudent.formats.text import suggestion
from prudent.model.chance import Chance
from prudent.model.model import Model
from prudent.runtime.extras import require


class SpielState:
    """An OpenSpiel state that is never changed, and so can be hashed. `spiel` is the original."""

    __slots__ = ("_identify", "_key", "spiel")

    def __init__(self, spiel: Any, identify: Callable[[Any], Hashable]) -> None:
        self.spiel, self._identify, self._key = spiel, identify, None

    @property
    def key(self) -> Any:
        if self._key is None:  # rollouts never ask
            self._key = self._identify(self.spiel)  # type: ignore[assignment]
        return self._key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpielState) and self.key == other.key

    def __repr__(self) -> str:
        return f"SpielState({self.spiel.history()})"


class SpielGame(Model):
    """A sequential game of perfect information: `SpielGame("hex", board_size=5)`.

    Actions are OpenSpiel's numbers, and chance's moves happen inside `step`. A state is its
    history, since OpenSpiel has no general key for positions. Give `key(spiel_state)` to merge
    transpositions; it must tell apart all states that play differently.
    """

    def __init__(
        self, game: Any, /, key: Callable[[Any], Hashable] | None = None, **parameters: Any
    ) -> None:
        self.game = game = _load(game, parameters) if isinstance(game, str) else game
        kind = game.get_type()
        unfit = {
            "simultaneous moves": kind.dynamics.name != "SEQUENTIAL",
            "hidden information": kind.information.name != "PERFECT_INFORMATION",
            "chance without listed outcomes": kind.chance_mode.name == "SAMPLED_STOCHASTIC",
        }
        if faults := [fault for fault, found in unfit.items() if found]:
            raise ModelError(f"{kind.short_name} can't be a model: it has {' and '.join(faults)}.")
        self._key = key or _history
        opposed = game.num_players() == 2 and kind.utility.name in ("ZERO_SUM", "CONSTANT_SUM")
        self._single = opposed or game.num_players() == 1
        if kind.reward_model.name == "TERMINAL":
            self.value_range = min(game.min_utility(), 0), max(game.max_utility(), 0)

    def wrap(self, spiel_state: Any) -> SpielState:
        """The model's state for one of OpenSpiel's."""
        if spiel_state.is_chance_node():
            raise ValueError("It is chance's turn in that state. Apply an outcome first.")
        return SpielState(spiel_state.clone(), self._key)

    def start(self, chance: Chance) -> SpielState:
        return self._settle(self.game.new_initial_state(), chance)

    def player(self, state: SpielState) -> int:
        return max(0, state.spiel.current_player())

    def actions(self, state: SpielState) -> list[int]:
        return state.spiel.legal_actions()

    def step(self, state: SpielState, action: int, chance: Chance) -> tuple[SpielState, Any]:
        successor = self._settle(state.spiel.child(action), chance)
        # Some games repeat a reward at chance's moves, so take the change in the totals.
        before, after = state.spiel.returns(), successor.spiel.returns()
        if self._single:
            return successor, after[0] - before[0]
        return successor, tuple(new - old for new, old in zip(after, before, strict=True))

    def observe(self, state: SpielState) -> list[float]:
        return state.spiel.observation_tensor(self.player(state))

    def render(self, state: SpielState) -> str:
        return str(state.spiel)

    def render_action(self, state: SpielState, action: int) -> str:
        return state.spiel.action_to_string(action)

    def _settle(self, spiel: Any, chance: Chance) -> SpielState:
        while spiel.is_chance_node():
            outcomes, weights = zip(*spiel.chance_outcomes(), strict=True)
            spiel.apply_action(outcomes[chance.pick(weights)])
        return SpielState(spiel, self._key)

    def __repr__(self) -> str:
        return f"SpielGame({str(self.game)!r})"


def _history(spiel_state: Any) -> Hashable:
    return tuple(spiel_state.history())


def _load(name: str, parameters: dict[str, Any]) -> Any:
    pyspiel, short = require("pyspiel", "spiel"), name.partition("(")[0]
    if short not in pyspiel.registered_names():
        with suppress(ImportError):
            require("open_spiel.python.games", "spiel")  # registers those written in Python
    if short not in pyspiel.registered_names():
        hint = suggestion(short, pyspiel.registered_names())
        raise ValueError(f"OpenSpiel has no game {short!r}.{hint}")
    try:
        return pyspiel.load_game(name, parameters) if parameters else pyspiel.load_game(name)
    except pyspiel.SpielError as error:
        raise ValueError(f"OpenSpiel could not make {name!r}: {error}") from error
