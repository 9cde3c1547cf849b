"""Writes an agent as programs that run where Scrimmage is not installed. They need JAX alone.

With the extra `onnx`, it also writes a model that needs no JAX.

python experiments/export.py --agent=ice_hockey --workdir=hockey
python experiments/export.py --agent=runs/kuhn/population
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.options import Options, option
from experiments.runs import files, load_agent, onnx_export, ownership
from experiments.runs.specs import spec_to_json
from games import GameError
from games.adapters.open_spiel_reading import pyspiel

__all__ = ["open_spiel_bot", "open_spiel_policy"]

FORMAT = 1
_ONNX = "agent.onnx"
_LOADER = Path(__file__).with_name("runs") / "exported_agent.py"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    agent: str = option(
        "", "The agent: a run or agent folder, RUN/population, or a shipped name.", common=True
    )
    torso: str = option("", "The module:factory of the agent's torso, if that is your own.")
    onnx: bool = option(True, "Whether an ONNX model is written too, where that is possible.")
    workdir: str = option(
        "", "The folder for the programs; empty means runs/AGENT-export.", common=True
    )


def run(config: Config) -> script.Summary:
    """Writes the programs of `jax.export`, and `exported_agent.py`, which loads and calls them."""
    if not config.agent:
        raise UserError("--agent is required: a run folder, or a shipped agent's name.")
    agent = load_agent(config.agent, torso=config.torso)
    path = Path(config.workdir or f"runs/{Path(config.agent).name}-export").expanduser()
    contents = _programs(agent) | {_LOADER.name: _LOADER.read_bytes()}
    about = {"format": FORMAT, "agent": Path(config.agent).name, "jax": jax.__version__}
    if config.onnx and (model := _onnx(agent)):
        contents[_ONNX], about["onnx"] = model, _ONNX
    elif (path / _ONNX).exists():
        raise UserError(f"{path / _ONNX} would be left from another export. Change --workdir.")
    about["spec"] = spec_to_json(agent.spec)
    ownership.write(path, "export", contents | {"export.json": files.as_json(about)})
    written = [str(path / name) for name in contents]
    return about | {"agent": config.agent, "workdir": str(path), "files": written}


def open_spiel_policy(agent: Agent, game: Any) -> Any:
    """The agent as an OpenSpiel `Policy` for a `pyspiel.Game`.

    The agent was trained on that game, or on its twin in pgx. A population weighs each member by
    its chance of reaching the information state.
    """
    return _open_spiel_players().Policy(agent, game)


def open_spiel_bot(
    agent: Agent, game: Any, player: int | None = None, simulations: int = 0, seed: int = 0
) -> Any:
    """The agent as a `pyspiel.Bot`, which answers `step` for any state of a `pyspiel.Game`.

    Args:
        agent: As for `open_spiel_policy`.
        game: A `pyspiel.Game`.
        player: Its seat, which is needed only where moves are simultaneous.
        simulations: If positive, it searches so many positions and plays the best move.
            Otherwise it plays its likeliest move in a sequential game of perfect information, and
            samples from its policy in any other.
        seed: Of its random numbers.
    """
    return _open_spiel_players().Bot(agent, game, player, simulations, seed)


def _onnx(agent: Agent) -> bytes:
    try:
        return onnx_export.convert(agent)
    except (GameError, onnx_export.NotConverted) as error:
        script.note(f"The torso {agent.architecture.torso} gets no ONNX model. {error}")
        return b""


def _open_spiel_players() -> Any:
    pyspiel()
    return importlib.import_module("experiments.evaluation.open_spiel_players")


def _programs(agent: Agent) -> dict[str, bytes]:
    """Each is `vmap` of a batch of one, so that any network takes a batch of any size."""

    def alone(function: Callable, *arrays: Any, **shared: Any) -> Any:
        found = function(*jax.tree.map(lambda x: x[None], arrays), **shared)
        return jax.tree.map(lambda x: x[0], found)

    def initial_memory(keys: jax.Array) -> Any:
        return jax.vmap(lambda key: alone(agent.initial_memory, batch=1, key=key))(keys)

    def act(observation: Any, memory: Any, legal: Any, seat: Any, keys: jax.Array) -> Any:
        def one(observation: Any, memory: Any, legal: Any, key: jax.Array) -> Any:
            return alone(
                lambda x, m, ok: agent.act(x, m, key, ok, seat), observation, memory, legal
            )

        return jax.vmap(one)(observation, memory, legal, keys)

    def policy(observation: Any, memory: Any, legal: Any, seat: Any) -> Any:
        return jax.vmap(functools.partial(alone, agent.policy, seat=seat))(
            observation, memory, legal
        )

    (batch,), shaped = jax.export.symbolic_shape("batch"), jax.ShapeDtypeStruct
    seen = jax.tree.map(lambda x: shaped((batch, *x.shape), x.dtype), agent.spec.observation)
    legal = {
        head: shaped((batch, *x.shape), jnp.bool) for head, x in agent.spec.all_legal().items()
    }
    keys = shaped((batch, 2), np.uint32)
    inputs = seen, jax.eval_shape(initial_memory, keys), legal, shaped((), np.int32)
    signatures: dict[Callable, tuple] = {
        initial_memory: (keys,),
        act: (*inputs, keys),
        policy: inputs,
    }
    export = functools.partial(jax.export.export, platforms=("cpu", "cuda", "rocm", "tpu"))
    before = jax.config.jax_traceback_in_locations_limit
    try:  # each operation would name the files of this machine that it came from
        jax.config.update("jax_traceback_in_locations_limit", 0)
        return {
            f"{f.__name__}.jax": bytes(export(jax.jit(f))(*x).serialize())
            for f, x in signatures.items()
        }
    finally:
        jax.config.update("jax_traceback_in_locations_limit", before)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
