"""Tries every game of a library, or PettingZoo's classic family, and counts the outcomes.

python -m experiments.studies.survey --library=open_spiel
"""

import collections
import dataclasses
import math
from typing import Any

import jax
import optax

import agents
import games
import league
from experiments import training
from experiments.flags import script
from experiments.flags.options import Options, option
from games.adapters import jaxmarl_games, open_spiel_games, open_spiel_reading, pgx_games
from games.contract import Game
from games.outside import extras


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    library: str = option(
        "open_spiel",
        "The library whose games are tried.",
        choices=("open_spiel", "pgx", "pettingzoo", "gymnax", "jaxmarl"),
    )
    only: tuple[str, ...] = option((), "The games to try; empty means all.")


def run(config: Config) -> script.Summary:
    """Each game has its default parameters. One that `trains` has passed `games.check` too."""
    found = collections.defaultdict[str, dict[str, str]](dict)
    for name in config.only or _names(config.library):
        outcome, detail = _try(name)
        found[outcome][name] = detail
        script.note(f"{name} {outcome}: {detail}")
        jax.clear_caches()
    return {"counts": {outcome: len(names) for outcome, names in found.items()}} | found


def _names(library: str) -> list[str]:
    if library == "pgx":
        return [*pgx_games.NAMES]
    if library == "gymnax":
        return [f"gymnax/{name}" for name in extras.load("gymnax", "gymnax").registered_envs]
    if library == "jaxmarl":
        return [jaxmarl_games.PREFIX + name for name in jaxmarl_games.library().registered_envs]
    if library == "open_spiel":
        names = open_spiel_reading.pyspiel().registered_names()
        return [open_spiel_games.PREFIX + name for name in names]
    names = extras.load("pettingzoo", "pettingzoo").aec_registry
    return [f"pettingzoo/{name}" for name in names if name.startswith("classic/")]


def _try(name: str) -> tuple[str, str]:
    try:
        game = games.make(name)
    except games.GameError as error:
        return "refused", str(error)
    try:
        episodes = (
            games.check(game, steps=12)
            or games.check(game, steps=120)
            or games.check(game, steps=1200)
        )
        _train(game)
    except Exception as error:  # each library has its own
        return "fails", f"{type(error).__name__}: {error}"[:300]
    seats = f"{game.spec.players} seat(s) of {game.spec.agents or 1}"
    place = "JAX" if isinstance(game, games.JaxGame) else "the host"
    return (
        "trains",
        f"{seats}, on {place}; {episodes} episodes were checked",
    )


def _train(game: Game) -> None:
    """Takes a step of self-play, or of reinforcement learning in a game for one."""
    network = agents.make_network(game.spec, agents.Architecture(width=4))
    parts: dict[str, Any] = {"network": network, "objective": agents.PPO()}
    parts |= {"optimiser": optax.adam(1e-3), "num_envs": 2, "minibatches": 1}
    trainer: training.Reinforce | training.SelfPlay
    if game.spec.players == 1:
        trainer = training.Reinforce(game, **parts, actors=1)
    else:
        parts |= {"scheme": league.SelfPlay(snapshot_steps=10**6), "evaluation_share": 0}
        trainer = training.SelfPlay(game, **parts, pairings=1, round_iterations=2)
    _, metrics = trainer.step(trainer.init(jax.random.key(0)))  # type: ignore[arg-type]
    trainer.close()
    if not math.isfinite(metrics["loss"]):
        raise ArithmeticError("the loss is not finite")


if __name__ == "__main__":
    script.execute(Config, run, None, __doc__)
