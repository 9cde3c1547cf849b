"""Stores an agent as `agent.json` and `params.safetensors`. Loading one runs no code."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from agents import Agent, Architecture, make_network
from experiments.errors import UserError, suggest
from experiments.runs import files
from experiments.runs.specs import difference, spec_from_json, spec_to_json
from games import Spec

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "pretrained"
PARAMS, _SECOND_SEAT = "params.safetensors", "second_seat.safetensors"


class Stored(NamedTuple):
    """An agent, with the flags of the game that it was trained on."""

    agent: Agent
    game: str
    observation: str
    team_size: int = 0
    sight: float = 0.0
    reaction: int = 0
    max_actions: int = 0
    camera: int = 0


def save(folder: Path, stored: Stored, steps: int) -> None:
    """Writes or replaces an agent folder."""
    agent = stored.agent
    _write_params(folder / PARAMS, agent.params)
    if agent.second_seat is not None:
        _write_params(folder / _SECOND_SEAT, agent.second_seat)
    description = {
        "format": FORMAT,
        **{name: getattr(stored, name) for name in Stored._fields[1:]},
        "steps": steps,
        "per_seat": agent.second_seat is not None,
        "epsilon": agent.epsilon,
        "race": agent.race,
        "architecture": dataclasses.asdict(agent.architecture),
        "spec": spec_to_json(agent.spec),
    }
    files.write_json(folder / "agent.json", description)


def load(name: str | Path) -> Stored:
    """Reads an agent folder, a run folder, or a shipped agent by its name."""
    folder = _find(Path(name).expanduser())
    description = files.read_json(folder / "agent.json")
    files.check_format(folder / "agent.json", description, FORMAT)
    try:
        spec = spec_from_json(description["spec"])
        architecture = Architecture(**description["architecture"])
        expected = jax.eval_shape(make_network(spec, architecture).init, jax.random.key(0))
        epsilon = None if description["epsilon"] is None else float(description["epsilon"])
        game, observation = str(description["game"]), str(description["observation"])
        settings = [type(x)(description.get(name, x)) for name, x in Stored._field_defaults.items()]
        race = int(description.get("race", -1))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{folder / 'agent.json'} is damaged: {error!r}") from None
    params = read_params(folder / PARAMS, expected)
    second = read_params(folder / _SECOND_SEAT, expected) if description.get("per_seat") else None
    agent = Agent(
        spec=spec,
        architecture=architecture,
        params=params,
        epsilon=epsilon,
        second_seat=second,
        race=race,
    )
    return Stored(agent, game, observation, *settings)


def check_fits(agent: Agent, spec: Spec, name: str) -> None:
    """Refuses a game whose observations or actions are not those that the agent was built for."""
    if found := difference(agent.spec, spec):
        part, ours, theirs = found
        raise UserError(
            f"The agent {name} does not fit this game: it was built for {part} {ours}, and the "
            f"game has {theirs}."
        )


def _find(path: Path) -> Path:
    candidates = [path, path / "agent"]
    if path.parent in (Path(), Path("pretrained"), Path("experiments/pretrained")):
        candidates.append(SHIPPED / path.name)
    for candidate in candidates:
        if (candidate / "agent.json").is_file():
            return candidate
    hint = suggest(path.name, [folder.name for folder in SHIPPED.glob("*")])
    raise UserError(f"There is no agent in {path}: found no agent.json.{hint}")


def _write_params(path: Path, params: Any) -> None:
    flat = traverse_util.flatten_dict(jax.device_get(params), sep="/")
    arrays = {name: np.ascontiguousarray(x).reshape(x.shape) for name, x in flat.items()}
    files.write(path, safetensors.numpy.save(arrays))


def read_params(path: Path, expected: Any) -> Any:
    """Parameters with the names and shapes of `expected`."""
    try:
        flat = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(f"{path} is missing or damaged: {error}") from None
    wanted = traverse_util.flatten_dict(expected, sep="/")
    for name in sorted({*wanted, *flat}):
        if name not in flat or name not in wanted or flat[name].shape != wanted[name].shape:
            raise UserError(f"{path} does not match agent.json at {name}.")
        if not np.isfinite(flat[name]).all():
            raise UserError(f"{path} is damaged: {name} is not finite.")
    return jax.device_put(traverse_util.unflatten_dict(flat, sep="/"))
