"""Trains a league in its run folder."""

import dataclasses
from pathlib import Path

import jax

from agents import Agent
from agents.network import Params
from experiments.errors import RunError, UserError
from experiments.loops.training import check_memory
from experiments.neural import cells
from experiments.neural.monitor import Monitor
from experiments.neural.oracle import NeuralOracle, State
from experiments.neural.roster import Roster
from experiments.neural.settings import Settings
from experiments.runs import league_files
from experiments.runs.journal import Journal
from games import Spec
from games.contract import Game

MAX_PLAYERS = 2000


def check_game(config: Settings, spec: Spec) -> None:
    """Refuses a game for one, and play that would not fit in memory."""
    assert config.unroll_length, "the settings have been resolved"
    if spec.players != 2:
        hint = " Try --game=ice_hockey_2p." if "hockey" in config.game.lower() else ""
        raise UserError(f"A league needs a game for two, and {config.game} has one seat.{hint}")
    check_memory(spec, 4 * config.num_envs * (config.unroll_length + 1))


def open_roster(config: Settings, first: Agent, folder: Path) -> Roster:
    """The frozen players of the run in `folder`."""

    def save(path: Path, params: Params, steps: int, race: int) -> None:
        agent = dataclasses.replace(first, params=params, second_seat=None, race=race)
        config.save_agent(path, agent, steps)

    return Roster(folder, first.params, save, config.cached_players)


def train(
    config: Settings, game: Game, guided: Game, first: Agent, folder: Path
) -> tuple[Agent, dict]:
    """Starts or resumes the league, and returns its champion and the summary.

    It plays the game that is `guided` by any z, and is measured on the plain one.
    """

    def save(_: object, steps: int) -> None:
        config.save_agent(folder / "agent", oracle.champion(latest), steps)
        league_files.save(folder, _stored(latest))

    with (
        NeuralOracle(config, guided, first, open_roster(config, first, folder)) as oracle,
        Monitor(config, game, oracle, first) as monitor,
        Journal(
            folder,
            total_steps=config.total_steps,
            log_steps=1,
            checkpoint_seconds=config.checkpoint_seconds,
            tensorboard=config.tensorboard,
            save_agent=save,
        ) as journal,
    ):
        state = journal.resume(oracle.blank(jax.random.key(config.seed)), growing=True)
        state = state._replace(steps=journal.steps, evaluation_steps=int(state.evaluation_steps))
        latest = state if journal.steps else oracle.found(state)
        while not journal.finished:
            if len(latest.league.frozen) > MAX_PLAYERS:
                raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
            latest, metrics = oracle.round(latest)
            journal.record(
                latest if oracle.stores_games else latest._replace(actor=None),
                [learner.params for learner in latest.learners],
                steps=latest.steps - journal.steps,
                results=monitor.figures(latest, journal.steps),
                metrics=metrics,
            )
        return oracle.champion(latest), journal.summary()


def _stored(state: State) -> league_files.SampledLeague:
    return league_files.SampledLeague(
        payoffs=state.league.table.payoffs(),
        **state.league.players._asdict(),
        mixture=cells.equilibrium(state.league),
        games=state.league.table.counts().sum(axis=0),
        orders=state.lineage.orders,
    )
