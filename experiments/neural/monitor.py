"""Measures a league as it trains. Nothing that it finds reaches the training."""

import contextlib

import numpy as np

from agents import Agent
from experiments.evaluation import matches, scores
from experiments.evaluation.exact import Judge
from experiments.neural import cells
from experiments.neural.oracle import NeuralOracle, State
from experiments.neural.settings import Settings
from games.capabilities import HasOpenings
from games.contract import Game


class Monitor(contextlib.ExitStack):
    """The champion's results against the game's bot, and in poker the exact NashConv."""

    def __init__(self, config: Settings, game: Game, oracle: NeuralOracle, like: Agent) -> None:
        super().__init__()
        self._config, self._game, self._oracle = config, game, oracle
        self._judge = (
            Judge(game, like) if config.measurements and isinstance(game, HasOpenings) else None
        )
        self._referee = self.enter_context(
            matches.Referee(game, episodes=config.bot_episodes, seed=config.seed)
        )

    def figures(self, state: State, steps_before: int) -> dict[str, float]:
        """After a round. The costly ones are there only if the round reached a measuring point."""
        figures = {"players": len(state.league.frozen), "evaluation_steps": state.evaluation_steps}
        total, points = self._config.total_steps, self._config.measurements
        if state.steps * points // total == steps_before * points // total:
            return dict(figures)
        return figures | self._against_bot(state) | self._exact(state)

    def _against_bot(self, state: State) -> dict[str, float]:
        if not matches.has_bot(self._game):
            return {}
        totals, _ = self._referee.play(self._oracle.champion(state), "scripted")
        results = scores.results(totals, self._game.spec)
        return {name: results[name] for name in results if name[:3] not in ("min", "max")}

    def _exact(self, state: State) -> dict[str, float]:
        if not self._judge:
            return {}
        mixture, league = cells.equilibrium(state.league), state.league
        seats = (league.players.side[:, None] == np.arange(2)) | league.symmetric
        members = (
            (self._oracle.params_of(state, player), mixture[player] * seats[player])
            for player in np.flatnonzero(mixture).tolist()
        )
        return {
            "nash_conv": self._judge.nash_conv(members),
            "final_policy_nash_conv": self._judge.nash_conv_of(self._oracle.champion(state)),
        }
