"""The flags that name a game. Those of its options follow from the registry."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import Options, flags_from, option
from experiments.runs.specs import GameSettings
from games import registry
from games.adapters import inspection
from games.contract import Game
from games.options import declared
from games.outside import factories

type _Test = Callable[[dataclasses.Field], bool]


def _flags(unset: _Test = lambda _: False, kept: _Test = lambda _: True) -> Any:
    users = {
        entry.title: {name: field for name, field in declared(entry.options).items() if kept(field)}
        for entry in registry.ENTRIES
    }
    return flags_from("game", users, lambda name: registry.find(name).title, unset)


_OwnOptions: Any = _flags()
_StoredOptions: Any = _flags(unset=lambda field: field.metadata["stored"] and field.default != "")
LocalOptions: Any = _flags(kept=lambda field: field.metadata["local"])
"""For a script whose game has all its other options from a stored file."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Named(Options):
    game: str = option(
        "catch", "The game, as a name from docs/games.md or a module:factory.", common=True
    )

    def make_game(self) -> Game:
        return GameSettings.of(vars(self)).make(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameFlags(_OwnOptions, _Named):
    """For scripts that play the game that is named."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class StoredGameFlags(_StoredOptions, _Named):
    """For scripts that play stored agents, whose game and options are the defaults."""

    TOPIC = "Stored agents"

    game: str = option(
        "", "The game; empty means the agent's. A module:factory must be named here.", common=True
    )
    torso: tuple[str, ...] = option(
        (), "The module:factory of each torso of your own that a stored agent has.", free=True
    )


def check_named(stored: str, given: str, what: str) -> None:
    """Refuses a game that is code, unless the user has named one."""
    if not given and registry.is_factory(stored):
        raise UserError(
            f"{what} plays {stored!r}, which is code, and a stored file cannot make code run. If "
            f"you trust it, add --game={stored}."
        )


def trusted_torsos(torsos: Sequence[str], game: str) -> list[str]:
    """The factories among the torsos that the user has named, directly or by naming a game."""
    return [*filter(factories.is_factory, dict.fromkeys([*torsos, registry.load(game).torso]))]


def inspected(game: Game, name: str) -> inspection.Inspection:
    """Tries a game from elsewhere before training, and says how it was understood."""
    found = inspection.inspect(game, name) if registry.is_foreign(name) else inspection.Inspection()
    script.note(*found.notes)
    return found
