"""Stores an agent as `agent.json` and `params.safetensors`.

Loading one imports no module but those that the caller names.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import safetensors.numpy

from agents import Agent, Architecture, Network, Population, make_network
from agents.networks.architecture import OWN_NETWORK
from experiments.errors import UserError, suggest
from experiments.runs import files, league_files, torsos
from experiments.runs.migrations import format_1, readings, units
from experiments.runs.specs import GameSettings, difference, named, spec_from_json, spec_to_json
from games import Spec, wrappers
from games.contract import Game
from games.outside import factories
from league import Role

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "pretrained"
PARAMS, _SECOND_SEAT = "params.safetensors", "second_seat.safetensors"
POPULATION = "population"


class NoAgent(UserError):
    """A name is neither a folder with an agent nor a shipped one."""


class Stored(NamedTuple):
    """An agent, and the game that it was trained on."""

    agent: Agent
    settings: GameSettings


def load_agent(
    path: str | Path, *, torso: str | nn.Module | None = None, network: Network | None = None
) -> Agent:
    """Reads a run's agent, an agent folder, a league's `RUN/population`, or a shipped agent.

    An agent of a matrix game plays its mixed strategy, whatever `[B]` numbers it is shown.

    Args:
        path: A folder, or the name of a shipped agent.
        torso: For an agent with a torso of your own, that module or its `module:factory`. The
            folder records the name, but nothing is imported unless you give it here.
        network: For an agent of a `Network` that you wrote yourself, that network.

    Raises:
        UserError: There is no such agent, it is damaged, or it needs one of these arguments.
    """
    strategy = league_files.load_strategy(Path(path).expanduser())
    return strategy or load(path, [torso] if torso else [], network).agent


def save(folder: Path, agent: Agent, settings: GameSettings, steps: int, flags: str = "") -> None:
    """Writes or replaces an agent folder. What format 1 can hold stays in format 1."""
    _write_params(folder / PARAMS, agent.params)
    if agent.second_seat is not None:
        _write_params(folder / _SECOND_SEAT, agent.second_seat)
    architecture = vars(agent.architecture) | {"torso": torsos.name_of(agent.architecture)}
    del architecture["factory"]
    for name in ("opening_steps", "normalise"):  # which earlier releases do not know
        if not architecture[name]:
            del architecture[name]
    weights = {"weights": agent.weights.tolist()} if isinstance(agent, Population) else {}
    is_new = weights or agent.own_network or not agent.architecture.built_in
    description = {
        "format": FORMAT if is_new else 1,
        **settings._asdict(),
        "steps": steps,
        "per_seat": agent.second_seat is not None,
        "epsilon": agent.epsilon,
        "race": agent.race,
        "architecture": architecture,
        "spec": spec_to_json(agent.spec),
    }
    files.write_json(folder / "agent.json", description | weights)
    if flags:
        files.write(folder / "flags.cfg", flags)


def load(
    name: str | Path, named_torsos: Sequence[str | nn.Module] = (), network: Network | None = None
) -> Stored:
    """The agent with its game. A torso of the user's must be among `named_torsos`."""
    path = Path(name).expanduser()
    if path.name == POPULATION and not path.exists() and (path.parent / "players").is_dir():
        (champion, settings), players = load(path.parent), path.parent / "players"
        population = format_1.population(
            path.parent, champion, lambda n: read_params(players / str(n) / PARAMS, champion.params)
        )
        return Stored(population, settings)
    folder = find(path)
    description = files.read_json(folder / "agent.json")
    files.check_format(folder / "agent.json", description, FORMAT)
    try:
        spec = units.upgraded_spec(spec_from_json(description["spec"]))
        fields = description["architecture"]
        if factories.is_factory(fields["torso"]):
            fields |= torsos.trusted(fields["torso"], named_torsos, name)
        if Architecture(**fields) != OWN_NETWORK:
            network = make_network(spec, Architecture(**fields))
        elif not network:
            raise UserError(f"{name} has a network of your own. Pass it as `network=`.")
        expected = jax.eval_shape(network.init, jax.random.key(0))
        epsilon = None if description["epsilon"] is None else float(description["epsilon"])
        more: dict[str, Any] = {"epsilon": epsilon, "race": int(description.get("race", -1))}
        settings = GameSettings.of(description)
        if "weights" in description:
            weights = more["weights"] = np.reshape(description["weights"], (2, -1)).astype(float)
            if not (weights >= 0).all() or not np.allclose(weights.sum(axis=1), 1):
                raise ValueError("each seat's weights must sum to 1")
            expected = jax.tree.map(lambda x: x.update(shape=(len(weights.T), *x.shape)), expected)
    except UserError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{folder / 'agent.json'} is damaged: {error!r}") from None
    if description.get("per_seat"):
        more["second_seat"] = read_params(folder / _SECOND_SEAT, expected)
    kind = Population if "weights" in more else Agent
    agent = kind.of(spec, network, read_params(folder / PARAMS, expected), **more)
    params, second_seat = jax.device_put((agent.params, agent.second_seat))
    return Stored(dataclasses.replace(agent, params=params, second_seat=second_seat), settings)


def load_league(name: str, named_torsos: Sequence[str] = ()) -> tuple[list[Agent], list[Agent]]:
    """A run's frozen players and its champion, and of those the champion's line, oldest first.

    Where the champion is a population, as in a relay, the players are its members.
    """
    path, champion = Path(name).expanduser(), load(name, named_torsos).agent
    if not (stored := league_files.load_sampled(path)):
        raise UserError(f"{name} is not the run folder of a league of neural agents.")
    if stored.side.any():
        raise UserError(f"{name} has a league for each seat, and leagues compare only with one.")
    if isinstance(champion, Population):
        return [member for member, _ in champion.split(0)], []
    frozen = np.flatnonzero((stored.learner >= 0) & (stored.learner < np.arange(len(stored.side))))
    players = [load(path / "players" / str(n), named_torsos).agent for n in frozen]
    is_own = (stored.role[frozen] == Role.MAIN) & (stored.race[frozen] == 0)
    return [*players, champion], [*itertools.compress(players, is_own), champion]


def find(path: Path) -> Path:
    """The agent folder that a path or a shipped name stands for."""
    candidates = [path, path / "agent"]
    if path.parent in (Path(), Path("pretrained"), Path("experiments/pretrained")):
        candidates.append(SHIPPED / path.name)
    for candidate in candidates:
        with contextlib.suppress(OSError):  # a name may be too long to be a path
            if (candidate / "agent.json").is_file():
                return candidate
    shipped = sorted(folder.name for folder in SHIPPED.iterdir())
    raise NoAgent(
        f"There is no agent in {path}: found no agent.json.{suggest(path.name, shipped)} The "
        f"shipped agents are {', '.join(shipped)}."
    )


def game_for(game: Game, spec: Spec) -> Game:
    """The game as a stored agent, run or set of demonstrations with this spec knows it."""
    return wrappers.for_agent(as_stored(game, spec), spec)


def as_stored(game: Game, spec: Spec) -> Game:
    """The same without an agent's wrappers: only its sizes, seats, actions and observations."""
    if callable(fitted := getattr(game, "fitted_to", None)):  # its sizes are the agent's to choose
        return fitted(spec)
    return readings.upgraded(game, spec)


def check_fits(agent: Agent, spec: Spec, name: str) -> None:
    """Refuses a game whose observations or actions are not those that the agent was built for."""
    if found := difference(agent.spec, spec):
        part, ours, theirs = found
        raise UserError(
            f"The agent {name} does not fit this game: it was built for {part} {ours}, and the "
            f"game has {theirs}."
        )


def check_given(agent: Agent, spec: Spec) -> None:
    """The same in Python, where a user's own network or a mixed strategy may take any game."""
    if not agent.own_network:
        check_fits(agent, spec, "that was given")


def read_params(path: Path, expected: Any) -> Any:
    """Parameters on the host, with the names and shapes of `expected`."""
    try:
        flat = safetensors.numpy.load(path.read_bytes())
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from None
    flat = units.upgraded(flat, wanted := named(expected, "/"))
    for name in sorted({*wanted, *flat}):
        if name not in flat or name not in wanted or flat[name].shape != wanted[name].shape:
            raise UserError(f"{path} does not match agent.json at {name}.")
        if not np.isfinite(flat[name]).all():
            raise UserError(f"{path} is damaged: {name} is not finite.")
    return jax.tree.unflatten(jax.tree.structure(expected), map(flat.get, wanted))


def _write_params(path: Path, params: Any) -> None:
    arrays = {name: np.array(x, order="C") for name, x in named(params, "/").items()}
    files.write(path, safetensors.numpy.save(arrays))
