"""Counts a Connect Four agent's mistakes in positions that Pascal Pons has solved.

python -m experiments.studies.solved_positions --agent=connect_four --positions=Test_L1_R3
"""

import dataclasses
import importlib
from pathlib import Path
from typing import Any

import numpy as np

from experiments import export, runs
from experiments.errors import UserError
from experiments.evaluation import estimates
from experiments.flags import script
from experiments.flags.options import Options, option
from games.adapters.open_spiel_reading import pyspiel
from games.outside.decoding import read_text


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    agent: str = option("connect_four", "The stored agent that is asked for its moves.")
    positions: tuple[str, ...] = option(
        (), "The files of positions. A line has the columns played, from 1, and the mover's score."
    )
    simulations: int = option(200, "The number of simulations for each move.", low=0)


def run(config: Config) -> script.Summary:
    """A mistake turns a win into a draw or a loss, or a draw into a loss."""
    try:
        solver = importlib.import_module("bitbully")
    except ImportError:
        raise UserError("This needs the solver bitbully: `uv run --group peers …`.") from None
    game, judge = pyspiel().load_game("connect_four"), solver.BitBully()
    bot = export.open_spiel_bot(runs.load_agent(config.agent), game, None, config.simulations)

    def is_mistake(moves: list[int], score: int) -> bool:
        if score < 0:
            return False
        state = game.new_initial_state()
        for move in moves:
            state.apply_action(move)
        return np.sign(judge.score_move(solver.Board(moves), bot.step(state))) < np.sign(score)

    summary: dict[str, Any] = {}
    for path in map(Path, config.positions):
        solved = _read(path)
        share = float(np.mean([is_mistake(*each) for each in solved]))
        interval = estimates.wilson(share, len(solved)).tolist()
        summary[path.name] = {"positions": len(solved), "mistakes": share, "interval": interval}
    return summary


def _read(path: Path) -> list[tuple[list[int], int]]:
    lines = read_text(path, 10_000_000, "a file of positions", UserError).splitlines()
    try:
        pairs = [line.split() for line in lines if line.strip()]
        return [(["1234567".index(move) for move in moves], int(score)) for moves, score in pairs]
    except ValueError:
        raise UserError(f"Each line of {path} must be columns and a score, as 4455 18.") from None


if __name__ == "__main__":
    script.execute(Config, run, None, __doc__)
