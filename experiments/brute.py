"""Runs The Brute, a baseline that sees nothing and learns one sequence of actions.

python experiments/brute.py --game=n64_fighter_fixed --total_steps=2e5
"""

import dataclasses
import time
from collections.abc import Sequence

from tqdm import tqdm

from experiments.errors import UserError
from experiments.evaluation import matches, scores
from experiments.evaluation.brute import Brute, History
from experiments.evaluation.players import Controller
from experiments.flags import script
from experiments.flags.game import GameFlags
from experiments.flags.options import option
from experiments.runs import folder


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(GameFlags):
    """The flags of this script; `--help` explains each."""

    TOPIC = "The Brute"

    total_steps: int = option(
        100_000,
        "The number of steps to learn for, each of up to 400 bytes.",
        common=True,
        low=1,
        high=10_000_000,
    )
    num_envs: int = option(2, "The number of games in play at once.", low=1, high=256)
    exploration: float = option(
        0.005, "The chance of a random step, before it is divided by log(1 + visits).", low=1e-9
    )
    episodes: int = option(
        100, "The number of episodes that score the best sequence.", low=1, high=1_000_000
    )
    seed: int = option(0, "The seed of the games and the actions.", low=0, high=2**31 - 2)
    workdir: str = option("", "The folder for the summary. A run is not resumed.")


def run(config: Config) -> script.Summary:
    """Returns the results of the best sequence in fresh games, and the return that it expected."""
    folder.check_results(config.workdir, "brute")
    game = config.make_game()
    if game.spec.players > 1:
        raise UserError(f"The Brute needs a game for one, and {config.game} has two seats.")
    game.spec.require_plain("The Brute")
    root, steps, start = History(), 0, time.monotonic()
    learner = Brute(root, game.spec.actions, config.exploration, config.seed)
    endless = config.total_steps * config.num_envs
    with (
        matches.Engine(game, endless, at_once=config.num_envs) as engine,
        tqdm(total=config.total_steps, unit="step", mininterval=1) as bar,
    ):
        for moment in engine.moments(Controller(learner), None, config.seed):
            steps += int(moment.step.valid.sum())
            bar.set_postfix_str(f"best {root.value:+.2f}", refresh=False)
            bar.update(min(steps, config.total_steps) - bar.n)
            if steps >= config.total_steps:
                break
    summary: script.Summary = {
        "steps": steps,
        "steps_per_second": steps / (time.monotonic() - start),
    }
    summary |= {"training_episodes": root.visits, "expected_return": root.value}

    with matches.Engine(game, config.episodes) as engine:
        best = Controller(Brute(root, game.spec.actions, 0, config.seed))
        totals, _ = engine.play(best, None, config.seed + 1, progress=True)
    summary |= {"episodes": config.episodes} | scores.results(totals, game.spec)
    folder.write_summary(config.workdir, summary, "brute")
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
