"""Tells what a user's factory returns, and picks the adapter for it."""

from collections.abc import Callable
from typing import Any

import gymnasium

from games import conformance
from games.adapters import (
    environment_pool,
    gymnasium_games,
    gymnax_games,
    jaxmarl_games,
    open_spiel_games,
    pettingzoo_games,
    pgx_games,
)
from games.adapters.entries import Options
from games.contract import Game, GameError, HostGame, JaxGame
from games.errors import naming


def game_from(factory: Callable[[], Any], name: str, options: Options) -> Game:
    """The game that the factory returns, or the game of its environments."""
    made = factory()
    game: Game
    env, params = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if _has(env, "step_env") and _has(env, "default_params"):
        game = gymnax_games.adapt(env, params, name, options.bins)
    elif _has(made, "step_env") and _has(made, "observation_spaces"):
        game = jaxmarl_games.adapt(made, name, options)
    elif _has(made, "possible_agents"):
        made.close()
        game = pettingzoo_games.adapt(factory, name, options)
    elif isinstance(made, gymnasium.Env):
        made.close()
        game = gymnasium_games.adapt(factory, name, options.bins)
    elif _has(made, "new_initial_state"):
        game = open_spiel_games.adapt(made, name)
    elif _has(made, "num_players") and _has(made, "observe"):
        game = pgx_games.adapt(made)
    elif isinstance(made, JaxGame | HostGame):
        game = made
    else:
        raise GameError(f"{name} returned a {type(made).__name__}. {_advice(made)}")
    with naming(name):
        conformance.check_spec(game.spec)
    return game


def _has(env: Any, attribute: str) -> bool:
    """Other libraries' wrappers pass attributes on dynamically, which a protocol cannot see."""
    return getattr(env, attribute, None) is not None


def _advice(made: Any) -> str:
    if isinstance(made, gymnasium.vector.VectorEnv):
        return "Return one environment; Scrimmage runs its own copies of it."
    if all(_has(made, each) for each in ("reset", "step", "observation_space", "action_space")):
        return f"It is no `gymnasium.Env`. {environment_pool.OLD_API}"
    return (
        "Expected an environment of Gymnasium, gymnax, JaxMARL, PettingZoo or pgx, a "
        "`pyspiel.Game`, or an object with `spec` and either `init` and `step`, or `open`."
    )
