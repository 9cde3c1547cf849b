"""Whether an agent is getting stronger: its results against opponents that never change."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from agents import Agent
from experiments.errors import UserError
from experiments.evaluation import matches, outside_bots
from experiments.evaluation.players import SCRIPTED, Contestant, has_bot
from experiments.runs import agent_files
from games import GameError
from games.contract import Game

PREFIX = "strength/"
_MCTS = f"{outside_bots.MCTS}:100"
_SHORT = 64
"""The most moves of a game in which MCTS is quick enough to be a usual opponent."""

_FEWEST = 16


class Strength(contextlib.ExitStack):
    """Measures agents against fixed opponents. Each result is a win rate, or else a mean return.

    Args:
        game: For two players or more.
        opponents: By name. By default it is the game's bot. Without one it is random play, and in
            a short game that OpenSpiel also has, its MCTS with 100 simulations.
        episodes: Against each. Where the game has no bot, the usual opponents get fewer if they
            would take more than `budget` steps, and MCTS a quarter as many.
    """

    def __init__(
        self,
        game: Game,
        opponents: Mapping[str, Contestant] | None = None,
        *,
        episodes: int = 256,
        budget: float = 100_000,
        max_steps: int = matches.MAX_EPISODE_STEPS,
    ) -> None:
        super().__init__()
        self._game = game
        self._opponents = opponents or ({SCRIPTED: SCRIPTED} if has_bot(game) else {})
        self._episodes, self._budget, self._max_steps = episodes, budget, max_steps

    def __call__(self, agent: Agent, seed: int = 0) -> dict[str, float]:
        """`strength/NAME` and its 95% interval, from `…/low` to `…/high`, for each opponent.

        Against the game's bot it also has `mean_return`, and the rates of the outcomes.
        """
        agent_files.check_given(agent, self._game.spec)
        figures: dict[str, float] = {}
        for name, (opponent, engine) in self._matches.items():
            found = engine.summary(agent, opponent, seed, progress=False)
            value = found.get("win_rate", found["mean_return"])
            low, high = found.get("win_interval", found["interval"]) or (value, value)
            key = PREFIX + name
            figures |= {key: value, f"{key}/low": low, f"{key}/high": high}
            if name == SCRIPTED:
                figures |= {k: x for k, x in found.items() if k.endswith(("_rate", "mean_return"))}
        return figures

    @functools.cached_property
    def _matches(self) -> dict[str, tuple[Contestant, matches.Engine]]:
        @functools.cache
        def engine(episodes: int) -> matches.Engine:
            return self.enter_context(matches.Engine(game, episodes, max_steps=self._max_steps))

        game, most = self._game, self._episodes
        if self._opponents:
            return {name: (each, engine(most)) for name, each in self._opponents.items()}
        length = engine(1).play(None, None, 0)[1]
        episodes = min(max(int(self._budget / length), _FEWEST), most)
        usual: dict[str, Any] = {"random": (None, engine(episodes))}
        if _suits_mcts(game):
            usual[_MCTS] = _MCTS, engine(min(max(episodes // 4, _FEWEST), most))
        return usual


def curves(rows: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, list[float]]]:
    """From a run's metrics, each opponent's `steps`, `value`, `low` and `high`."""
    keys = (key.removesuffix("/low") for row in rows for key in row if key.endswith("/low"))
    found = {}
    for key in dict.fromkeys(key for key in keys if key.startswith(PREFIX)):
        names = {"steps": "steps", "value": key, "low": f"{key}/low", "high": f"{key}/high"}
        own = [r for r in rows if all(isinstance(r.get(n), int | float) for n in names.values())]
        found[key.removeprefix(PREFIX)] = {k: [r[name] for r in own] for k, name in names.items()}
    return found


def _suits_mcts(game: Game) -> bool:
    try:
        outside_bots.mcts(_MCTS, game)
    except (GameError, UserError):  # OpenSpiel is not installed, or MCTS cannot play this game
        return False
    return outside_bots.twin_of(game, _MCTS).spiel.max_game_length() <= _SHORT
