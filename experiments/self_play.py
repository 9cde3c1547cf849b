"""Trains a league of neural agents on a game for two. The same command again resumes the run.

python experiments/self_play.py --flagfile=ministar_quick
python experiments/self_play.py --game=connect_four --method=alphastar --total_steps=5e6
"""

import dataclasses
import functools
from collections.abc import Sequence

import jax

from experiments import training
from experiments.cluster import hosts
from experiments.evaluation import NashConv, matches, scores
from experiments.evaluation.players import SCRIPTED, has_bot
from experiments.flags import folders, script
from experiments.flags.leagues import LeagueFlags, make_trainer
from experiments.reports import clips, page
from experiments.training.league_state import State
from games.capabilities import HasOpenings

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(LeagueFlags):
    """The flags of this script; `--help` explains each."""


@script.on_all_hosts
def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary.

    `win_rate` is the champion's against the game's bot. `nash_conv` is that of `RUN/population`,
    and `final_policy_nash_conv` is the champion's.
    """
    config, folder = folders.prepare(config, "self_play", config.game, config.method)
    trainer, game = make_trainer(config, folder.path)
    engine = matches.Engine(game, config.bot_episodes, max_steps=config.max_episode_steps)
    exact = functools.cache(lambda: NashConv(game))

    def measure(state: State) -> script.Summary:
        champion, figures = trainer.agent(state), dict[str, float]()
        if has_bot(game):
            totals, _ = engine.play(champion, SCRIPTED, matches.seed_for(config.seed, state.steps))
            found = scores.results(totals, game.spec)
            figures |= {name: x for name, x in found.items() if name[:3] not in ("min", "max")}
        if isinstance(game, HasOpenings):
            figures["nash_conv"] = exact()(trainer.population(state))
            figures["final_policy_nash_conv"] = exact()(champion)
        return figures

    with folder.opened(), engine:
        state = training.run(
            trainer,
            trainer.init(jax.random.key(config.seed)),
            config.total_steps,
            workdir=folder,
            measure=measure,
            measurements=config.measurements,
            log_steps=1,
            cached_players=config.cached_players,
            **config._run_options(),
        )
        summary = {"game": config.game, "method": config.method} | folder.summary()
        if hosts.leads():
            champion = trainer.agent(state)
            rival = SCRIPTED if has_bot(game) else champion
            clips.write(folder.path, game, champion, rival, config.seed, config.clip_seconds)
            page.conclude(folder.path, summary)
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
