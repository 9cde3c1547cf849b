"""The flags that name a game."""

import dataclasses
from pathlib import Path
from typing import Any

from agents import Agent
from experiments.errors import UserError
from experiments.flags import flagfile, script
from experiments.flags.options import Options, option, redefault
from experiments.runs import agent_files
from experiments.runs.specs import GameSettings
from games import registry
from games.adapters import inspection
from games.contract import Game


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameFlags(Options):
    TOPIC = "The game"

    game: str = option("catch", "The game is a name from docs/games.md, or module:factory.")
    observation: str = option(
        "", "Atari, the N64 and obtain_diamond offer several; see docs/games.md."
    )
    sticky_actions: float = option(
        0.0, "On Atari, each frame repeats the last action with this chance.", low=0, high=1
    )
    team_size: int = option(0, "MiniStar has so many units on each side; 0 means 5.", low=0)
    sight: float = option(0.0, "A MiniStar unit sees so many map units far; 0 is no limit.", low=0)
    reaction: int = option(0, "In minicraft, a command takes effect so many steps later.", low=0)
    max_actions: int = option(
        0, "minicraft allows so many commands in 10 steps; 0 is no cap.", low=0
    )
    camera: int = option(0, "minicraft shows so many cells around the camera; 0 shows all.", low=0)
    map: str = option("", "MicroRTS is played on this map; by default, basesWorkers8x8.")
    fog: bool = option(False, "In MicroRTS, a player sees only what its units see.")
    microrts_path: str = option(
        "", "This folder has MicroRTS. By default the first use fetches it.", local=True
    )

    def make_game(self) -> Game:
        return GameSettings.of(vars(self)).make(self.sticky_actions, self.microrts_path)

    def save_agent(self, folder: Path, agent: Agent, steps: int, flags: Any = None) -> None:
        """Stores an agent of this game, with the flags that made it: by default, these."""
        settings = GameSettings.of(vars(self))
        agent_files.save(Path(folder), agent, settings, steps, flagfile.dumps(flags or self))


@dataclasses.dataclass(frozen=True, kw_only=True)
class StoredGameFlags(GameFlags):
    """For scripts that play stored agents, whose game is the default."""

    game: str = option(
        "", "Unless set, it and its settings are the agent's. Name a module:factory here."
    )
    team_size: int | None = redefault(GameFlags, "team_size", None)  # type: ignore[assignment]
    sight: float | None = redefault(GameFlags, "sight", None)  # type: ignore[assignment]
    reaction: int | None = redefault(GameFlags, "reaction", None)  # type: ignore[assignment]
    max_actions: int | None = redefault(GameFlags, "max_actions", None)  # type: ignore[assignment]
    camera: int | None = redefault(GameFlags, "camera", None)  # type: ignore[assignment]
    fog: bool | None = redefault(GameFlags, "fog", None)  # type: ignore[assignment]
    torso: tuple[str, ...] = option(
        (), "Name here each module:factory that a stored agent has as its torso.", free=True
    )


def check_named(stored: str, given: str, what: str) -> None:
    """Refuses a game that is code, unless the user has named one."""
    if not given and registry.is_factory(stored):
        raise UserError(
            f"{what} plays {stored!r}, which is code, and a stored file cannot make code run. If "
            f"you trust it, add --game={stored}."
        )


def inspected(game: Game, name: str) -> inspection.Inspection:
    """Tries a game from elsewhere before training, and says how it was understood."""
    found = inspection.inspect(game, name) if registry.is_foreign(name) else inspection.Inspection()
    script.note(*found.notes)
    return found
