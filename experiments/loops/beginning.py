"""What a training run begins with: its game, and its first agent."""

import dataclasses
from pathlib import Path
from typing import Any

import jax

import games
from agents import Agent, Architecture, make_network
from agents.networks.alphastar.sizes import SIZES
from agents.networks.architecture import usual_torso
from experiments.errors import UserError
from experiments.flags import flagfile
from experiments.flags.options import Options, option
from experiments.loops.descent import Descent
from experiments.loops.settings import Learning, Training
from experiments.runs import agent_files, checkpoints, files
from games import wrappers
from games.contract import Game

GAME_FLAGS = agent_files.Stored._fields[1:]
"""Those of `GameChoice` that are stored with an agent or a set of demonstrations."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameChoice(Options):
    """The flags that name a game."""

    TOPIC = "The game"

    game: str = option("catch", "A name from docs/games.md, or module:factory.")
    observation: str = option("", "Of Atari, N64 and obtain_diamond; see docs/games.md.")
    sticky_actions: float = option(0.0, "Atari: the chance of a repeated action.", low=0, high=1)
    team_size: int = option(0, "MiniStar: units on each side; 0 is 5.", low=0)
    sight: float = option(0.0, "MiniStar: how far a unit sees; 0 is everywhere.", low=0)
    reaction: int = option(0, "minicraft: steps before a command takes effect.", low=0)
    max_actions: int = option(0, "minicraft: commands in any 10 steps; 0 is no cap.", low=0)
    camera: int = option(0, "minicraft: cells shown around the camera; 0 is no camera.", low=0)

    def make_game(self) -> Game:
        settings = {name: getattr(self, name) for name in GAME_FLAGS[1:]}
        return games.make(self.game, sticky_actions=self.sticky_actions, **settings)

    def save_agent(self, folder: Path, agent: Agent, steps: int, flags: Any = None) -> None:
        """Stores an agent of this game, with the flags that made it: by default, these."""
        stored = agent_files.Stored(agent, *(getattr(self, name) for name in GAME_FLAGS))
        agent_files.save(folder, stored, steps)
        files.write(folder / "flags.cfg", flagfile.dumps(flags or self))


def first_agent(config: Descent, spec: games.Spec, folder: Path, key: jax.Array) -> Agent:
    """A new agent, or the one in `--init_from`, for the run in `folder`."""
    flags = {field.name for field in dataclasses.fields(Architecture)} & {*vars(config)}
    wanted = {name: getattr(config, name) for name in sorted(flags - {"dtype"})}
    if wanted.get("critic") == "opponent" and spec.players == 1:
        raise UserError("--critic=opponent needs a game for two players.")
    if config.init_from:
        agent = _stored_agent(config, spec, folder, wanted, key)
    else:
        wanted["torso"] = usual_torso(spec) if config.torso == "auto" else config.torso
        agent = _new_agent(spec, Architecture(**wanted), key)
    if config.dtype:  # it changes no parameter, so any agent may go on in either
        architecture = dataclasses.replace(agent.architecture, dtype=config.dtype)
        agent = dataclasses.replace(agent, architecture=architecture)
    algorithm, commands = vars(config).get("algorithm"), agent.architecture.torso in SIZES
    if algorithm == "alphastar" and not commands:
        raise UserError("--algorithm=alphastar needs AlphaStar's network, as on --game=minicraft.")
    if algorithm == "q_learning" and commands:
        raise UserError("AlphaStar's network has no action values; choose another --algorithm.")
    return agent


def wrapped(game: Game, config: Training, folder: Path) -> Game:
    """The game with the step multiplier and previous action that the flags or the agent want."""
    its_repeat, its_previous = additions(config, game.spec, folder)
    max_repeat = its_repeat if config.max_repeat == 1 else config.max_repeat
    return wrappers.wrap(game, max_repeat, config.previous_action or its_previous)


def additions(config: Descent, bare: games.Spec, folder: Path) -> tuple[int, bool]:
    """What the agent in `--init_from` adds to a game; see `wrappers.added`."""
    return wrappers.added(_origin(config, folder).agent.spec if config.init_from else bare, bare)


def _stored_agent(
    config: Descent, spec: games.Spec, folder: Path, wanted: dict[str, Any], key: jax.Array
) -> Agent:
    origin = _origin(config, folder)
    agent_files.check_fits(agent := origin.agent, spec, f"{config.init_from} of {origin.game}")
    if agent.architecture.critic == "shared" != (critic := wanted.get("critic", "shared")):
        agent = _with_critic(agent, critic, key)
    for name, value in wanted.items():
        if value not in ((stored := getattr(agent.architecture, name)), getattr(Learning, name)):
            raise UserError(f"--{name} contradicts --init_from, whose agent has {stored}.")
    return dataclasses.replace(agent, spec=spec, epsilon=None)


def _origin(config: Descent, folder: Path) -> agent_files.Stored:
    """A run that has begun has its own agent, and no longer needs the one it began from."""
    own = folder / "agent" / "agent.json"
    begun = own.exists() and checkpoints.steps(folder / "checkpoints")
    return agent_files.load(own.parent if begun else config.init_from)


def _with_critic(agent: Agent, critic: str, key: jax.Array) -> Agent:
    """The same policy beside an untrained critic."""
    architecture = dataclasses.replace(agent.architecture, critic=critic)
    if architecture.torso in SIZES and critic == "opponent":  # its values were there all along
        return dataclasses.replace(agent, architecture=architecture)
    grown = _new_agent(agent.spec, architecture, key)
    first, second = (p and grown.params | {"actor": p} for p in (agent.params, agent.second_seat))
    return dataclasses.replace(grown, params=first, second_seat=second, race=agent.race)


def _new_agent(spec: games.Spec, architecture: Architecture, key: jax.Array) -> Agent:
    try:
        params = make_network(spec, architecture).init(key)
    except ValueError as error:
        flags = "--torso" + " or --inventory_heads" * bool(architecture.inventory_heads)
        raise UserError(f"{error} Change {flags}.") from None
    return Agent(spec=spec, architecture=architecture, params=params)
