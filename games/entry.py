"""All that general code may know of a game before it is made."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from games.contract import Game, GameError
from games.options import checked, declared
from games.records.record import Format


@dataclasses.dataclass(frozen=True)
class NoOptions:
    """The options of a game that has none."""


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """A game, or a family of games, with all that is its own.

    A game of your own needs the first five fields at most. The game that `make` returns brings its
    scripted bots and its controls, as methods.

    Attributes:
        make: Makes the game from its name and an instance of `options`.
        options: A dataclass, whose fields are the options of `games.make`.
        torso: The torso of a new network, as a built-in name or a `module:factory`. By default it
            is chosen by the observation's form.
        defaults: Values for the learning rate and for the flags of objectives and batches. They
            replace the script's and the algorithm's defaults.
        league_defaults: Further such values, for leagues alone.
        title: What messages call it.
        names: The names under which the registry finds it.
        claims: Tells whether another name is also one of its own.
        torsos: For each torso that suits this game alone, the module that has it as `TORSO`.
        players: The module with other people's bots, which are named `GAME/BOT` after the first of
            the `names`. It has `player(name, game)` and `groups()`.
        records: By a game's name, the format in which people's games of it are recorded.
        for_two: Gives the name of the version in which a person meets an agent of this game.
        twin: Gives the game that is the twin of a `pyspiel.Game`, or None.
        contents: Gives what the user's files say of the game of a name, so that a change shows.
    """

    make: Callable[[str, Any], Game]
    options: type = NoOptions
    torso: str = ""
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    league_defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    title: str = ""
    names: Collection[str] = ()
    claims: Callable[[str], bool] | None = None
    torsos: Mapping[str, str] = dataclasses.field(default_factory=dict)
    players: str = ""
    records: Mapping[str, Format] = dataclasses.field(default_factory=dict)
    for_two: Callable[[str], str] | None = None
    twin: Callable[[Any], Game | None] | None = None
    contents: Callable[[str], object] = lambda _: None

    def __call__(self, name: str = "", /, **options: Any) -> Game:
        """Makes the game, once its options are checked."""
        for key, field in declared(self.options).items():
            if key in options:
                options[key] = checked(field, options[key], key, GameError)
        return self.make(name, self.options(**options))


class Torso(NamedTuple):
    """A torso that suits one game. One of `whole`, `images` and `features` says how it reads.

    Attributes:
        suits: Tells whether it can read a spec's observation.
        needs: The game and the options that give such an observation, in words.
        width: The usual width of its layers.
        whole: A Linen module of some width, which reads the whole observation as it is.
        images: Such a module for each image. The other parts go through an `mlp`.
        features: A function of the flattened observation, whose result goes through an `mlp`.
        scores_moves: Whether `whole` is also given the class of the `residual_mlp`, and returns
            with its features a score for each action, which adds to that action's logit.
    """

    suits: Callable[[Any], bool]
    needs: str
    width: int
    whole: Any = None
    images: Any = None
    features: Callable[[Any], Any] | None = None
    scores_moves: bool = False
