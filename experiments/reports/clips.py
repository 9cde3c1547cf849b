"""The play in a run's report: a clip, or the positions of one turn-based game."""

import itertools
import sys
from pathlib import Path

from experiments.errors import RunError, UserError
from experiments.evaluation import matches, positions
from experiments.evaluation.players import Contestant
from experiments.reports import video
from experiments.runs import files
from games.capabilities import DrawsBoards, TakesTurns
from games.contract import Game

GAME = "game.json"
FORMAT = 1


def write(
    folder: Path, game: Game, agent: Contestant, opponent: Contestant, seed: int, seconds: float
) -> None:
    """A game that cannot be drawn costs the report its clip, and nothing more."""
    if not (steps := round(seconds * game.spec.steps_per_second)):
        return
    pictures = matches.film(game, agent, opponent, seed=seed, steps=range(steps, steps))
    try:
        is_filmed = video.write(folder / "clip.mp4", pictures, game.spec.steps_per_second)
        if not (is_filmed or game.spec.bounds or game.spec.agents) and isinstance(game, TakesTurns):
            shown = _positions(game, agent, opponent, seed, steps)
            files.write_json(folder / GAME, {"format": FORMAT, "positions": shown})
    except (RunError, UserError) as error:
        print(f"The report has no new clip. {error}", file=sys.stderr)


def _positions(
    game: Game, agent: Contestant, opponent: Contestant, seed: int, steps: int
) -> list[dict[str, str]]:
    """Up to so many steps of one episode. Each has a `caption`, and an `svg` or a `text`."""
    assert isinstance(game, TakesTurns)
    shown = []
    with matches.Engine(game, 1) as engine:
        for moment in itertools.islice(engine.moments(agent, opponent, seed), steps + 1):
            situation, seat = engine.situation, int(game.mover(moment.step)[0])
            if moment.ended:
                scores = ", ".join(f"{x:+g}" for x in moment.ended[0][: game.spec.players])
                caption = f"The seats score {scores}."
            else:
                move = int(next(iter(moment.played.values()))[0, seat])
                caption = f"Seat {seat} plays {positions.move_names(situation, seat, [move])[0]}."
            if isinstance(game, DrawsBoards):
                shown.append({"caption": caption, "svg": game.svg(situation.position(0))})
            else:
                text = positions.describe(situation, moment.step, seat, reveal=True)
                shown.append({"caption": caption, "text": text})
    return shown
