"""Trains a league in its run folder."""

import dataclasses
from pathlib import Path

import jax

from agents import Agent
from agents.networks.network import Params
from experiments.cluster import hosts
from experiments.cluster.devices import share
from experiments.errors import RunError, UserError
from experiments.flags.checks import check_memory
from experiments.neural import cells
from experiments.neural.monitor import Monitor
from experiments.neural.oracle import NeuralOracle, State
from experiments.neural.roster import Roster
from experiments.neural.settings import Settings
from experiments.runs import league_files
from experiments.runs.journal import Journal
from games import JaxGame
from games.contract import Game

MAX_PLAYERS = 2000


def check_game(config: Settings, game: Game) -> None:
    """Refuses a game for one, and play that would not fit in memory."""
    assert config.unroll_length, "the settings have been resolved"
    if game.spec.players != 2:
        hint = " Try --game=ice_hockey_2p." if "hockey" in config.game.lower() else ""
        raise UserError(f"A league needs a game for two, and {config.game} has one seat.{hint}")
    if not isinstance(game, JaxGame):
        share(config.tables, "tables")
    check_memory(
        game.spec, 4 * len(share(config.num_envs, "num_envs")) * (config.unroll_length + 1)
    )


def open_roster(config: Settings, first: Agent, folder: Path) -> Roster:
    """The frozen players of the run in `folder`."""

    def save(path: Path, params: Params, steps: int, race: int) -> None:
        agent = dataclasses.replace(first, params=params, second_seat=None, race=race)
        if hosts.leads():
            config.save_agent(path, agent, steps)
        hosts.wait()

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
        Journal(config, config.total_steps, 1, save) as journal,
    ):
        state = journal.resume(oracle.blank(jax.random.key(config.seed)), growing=True)
        state = state._replace(steps=journal.steps, evaluation_steps=int(state.evaluation_steps))
        latest = state if journal.steps else oracle.found(state)
        while not journal.finished:
            if len(latest.league.frozen) > MAX_PLAYERS:
                raise RunError(f"The league has outgrown the limit of {MAX_PLAYERS:,} players.")
            latest, metrics = oracle.round(latest)
            if not hosts.agree(latest.league):
                raise RunError("The hosts' leagues have come apart. Do their libraries differ?")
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
