"""The clip of play in a run's report."""

import sys
from pathlib import Path

from experiments.errors import RunError, UserError
from experiments.evaluation import matches
from experiments.evaluation.players import Contestant
from experiments.reports import video
from games.contract import Game


def write(
    folder: Path, game: Game, agent: Contestant, opponent: Contestant, seed: int, seconds: float
) -> None:
    """A game that cannot be drawn costs the report its clip, and nothing more."""
    if not (steps := round(seconds * game.spec.steps_per_second)):
        return
    pictures = matches.film(game, agent, opponent, seed=seed, steps=range(steps, steps))
    try:
        video.write(folder / "clip.mp4", pictures, game.spec.steps_per_second)
    except (RunError, UserError) as error:
        print(f"The report has no new clip. {error}", file=sys.stderr)
