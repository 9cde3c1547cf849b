"""Trains a league of neural agents on a game for two. The same command again resumes the run.

python experiments/self_play.py --flagfile=ministar_quick
python experiments/self_play.py --flagfile=connect_four_quick
python experiments/self_play.py --game=open_spiel/liars_dice --method=alphastar --total_steps=5e6
python experiments/self_play.py --game=kuhn_poker --sweep=method=self_play,fsp --seeds=5
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import jax
import numpy as np

from agents import Agent
from experiments import training
from experiments.cluster import hosts
from experiments.evaluation import NashConv, matches, strength
from experiments.evaluation.exact import is_large, is_listable
from experiments.evaluation.players import SCRIPTED, has_bot
from experiments.flags import folders, players, script
from experiments.flags.leagues import LeagueFlags, make_exploiter, make_trainer
from experiments.reports import clips, page
from experiments.runs import metrics
from experiments.studies import sweep
from experiments.training import exploiter
from experiments.training.league_state import State
from games.contract import Game

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(LeagueFlags):
    """The flags of this script; `--help` explains each."""


@script.on_all_hosts
def run(config: Config) -> script.Summary:
    """Trains, or resumes, and returns the summary.

    `strength` has the champion's curve against each fixed opponent, and `win_rate` is against the
    game's bot. `nash_conv` is that of `RUN/population`, and `final_policy_nash_conv` is the
    champion's. With a sweep or several seeds, it is the summary of all the runs.
    """
    if config.sweep or (config.seeds or 1) > 1:
        return sweep.run(config)
    config, folder = folders.prepare(config, "self_play", config.game, config.method)
    trainer, game = make_trainer(config, folder.path)
    opponents = players.several(config.opponents, game, config.torso)
    matches.try_out(game, [*opponents.values(), *trainer.fixed_players])
    against = strength.Strength(
        game,
        opponents,
        episodes=config.bot_episodes,
        budget=config.total_steps / (4 * max(config.measurements, 1)),
        max_steps=config.max_episode_steps,
    )
    exact = functools.cache(lambda: NashConv(game))

    def measure(state: State) -> script.Summary:
        champion, seed = trainer.agent(state), matches.seed_for(config.seed, state.steps)
        figures = against(champion, seed)
        if _is_exploited(config, trainer.steps(state)):
            target = (
                champion if config.exploiter_target == "champion" else trainer.population(state)
            )
            figures["exploitability"] = _exploitability(config, game, target, seed)
        if is_listable(game, champion):
            if not is_large(game):  # where a population would take minutes
                figures["nash_conv"] = exact()(trainer.population(state))
            figures["final_policy_nash_conv"] = exact()(champion)
        return figures

    if config.exploiter_steps:  # a mistake in its flags shows before anything is written
        _exploiter(config, game, Agent.of(game.spec, trainer.network, None))
    with folder.opened(), against:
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
        summary = {name: x for name, x in summary.items() if not name.startswith(strength.PREFIX)}
        summary["strength"] = strength.curves(metrics.read(folder.path / "metrics.jsonl"))
        if numbers := np.flatnonzero(state.league.fixed).tolist():
            names = itertools.cycle(players.expanded(config.fixed_players))
            summary["fixed_players"] = dict(zip(map(str, numbers), names, strict=False))
        if hosts.leads():
            champion = trainer.agent(state)
            rival = SCRIPTED if has_bot(game) else champion
            clips.write(folder.path, game, champion, rival, config.seed, config.clip_seconds)
            page.conclude(folder.path, summary)
    return summary


def _is_exploited(config: Config, steps: int) -> bool:
    """Of the measurements, `exploiter_measurements` are taken evenly, and the last always."""
    count, wanted = config.measurements, config.exploiter_measurements
    taken = min(steps * count // config.total_steps, count)
    return config.exploiter_steps > 0 and taken * wanted // count > (taken - 1) * wanted // count


def _exploiter(config: Config, game: Game, target: Agent) -> training.SelfPlay:
    flags, steps = config.exploiter_flagfile, config.exploiter_steps
    return make_exploiter(flags, config.game, game, target, steps)


def _exploitability(config: Config, game: Game, target: Agent, seed: int) -> float:
    with matches.Engine(game, config.bot_episodes, max_steps=config.max_episode_steps) as engine:
        search = engine, config.exploiter_steps, seed, config.exploiter_starts
        return exploiter.search(_exploiter(config, game, target), target, *search)["exploitability"]


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
