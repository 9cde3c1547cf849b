"""What a training run begins with: its game, and its first agent."""

import dataclasses
from pathlib import Path

import jax

import games
from agents import Agent, Architecture, make_network
from agents.network import usual_torso
from experiments.cli import flagfile
from experiments.cli.options import Options, option
from experiments.errors import UserError
from experiments.loops.settings import Learning
from experiments.runs import agent_files, checkpoints, files
from games.contract import Game


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameChoice(Options):
    """The flags that name a game."""

    game: str = option("catch", "A name from docs/games.md, or module:factory.")
    observation: str = option("", "Atari: pixels or ram; Ice Hockey also detector or features.")
    sticky_actions: float = option(0.0, "Atari: the chance of a repeated action.", low=0, high=1)
    team_size: int = option(0, "MiniStar: units on each side; 0 is 5.", low=0)
    sight: float = option(0.0, "MiniStar: how far a unit sees; 0 is everywhere.", low=0)

    def make_game(self) -> Game:
        return games.make(
            self.game,
            observation=self.observation,
            sticky_actions=self.sticky_actions,
            team_size=self.team_size,
            sight=self.sight,
        )

    def save_agent(self, folder: Path, agent: Agent, steps: int) -> None:
        """Stores an agent of this game, with the flags that made it."""
        stored = agent_files.Stored(agent, self.game, self.observation, self.team_size, self.sight)
        agent_files.save(folder, stored, steps)
        files.write(folder / "flags.cfg", flagfile.dumps(self))


def first_agent(config: Learning, spec: games.Spec, folder: Path, key: jax.Array) -> Agent:
    """A new agent, or the one in `--init_from`, for the run in `folder`."""
    if config.init_from:
        # A run that has begun has its own agent, and no longer needs the one it began from.
        own = folder / "agent" / "agent.json"
        begun = own.exists() and checkpoints.steps(folder / "checkpoints")
        agent = agent_files.load(own.parent if begun else config.init_from).agent
        agent_files.check_fits(agent, spec, config.init_from)
        for name, stored in dataclasses.asdict(agent.architecture).items():
            if getattr(config, name) not in (stored, getattr(Learning, name)):
                raise UserError(f"--{name} contradicts --init_from, whose agent has {stored}.")
        return dataclasses.replace(agent, spec=spec, epsilon=None)

    if config.critic == "opponent" and spec.players == 1:
        raise UserError("--critic=opponent needs a game for two players.")
    torso = usual_torso(spec) if config.torso == "auto" else config.torso
    architecture = Architecture(
        torso=torso, width=config.width, lstm=config.lstm, critic=config.critic
    )
    try:
        params = make_network(spec, architecture).init(key)
    except ValueError as error:
        raise UserError(f"{error} Change --torso.") from None
    return Agent(spec=spec, architecture=architecture, params=params)
