"""The flags of every script that trains a network, and the network and optimiser they describe."""

import contextlib
import dataclasses
import operator
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from agents import Agent, Architecture, Network, Population, make_network
from agents.agent import warm_start
from agents.networks.architecture import TORSO_NAMES, usual_torso
from agents.networks.network import Params
from agents.networks.precision import DTYPES
from experiments.errors import UserError
from experiments.flags import script
from experiments.flags.game import trusted_torsos
from experiments.flags.options import Options, option
from experiments.runs import agent_files, folder, torsos
from games import Spec, registry, wrappers
from games.contract import Game
from games.outside import factories

_OUTPUTS = r"policy\w*|action_type/Gated_0/Dense_0|(delay|queued)/Dense_0|orders/order/Dense_2"
_OUTER = re.compile(rf"(^|/)(({_OUTPUTS})/kernel|embedding)$")


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostFlags(Options):
    TOPIC = "Many hosts"

    coordinator: str = option(
        "", "The ADDRESS:PORT at which the hosts meet; auto asks Slurm.", local=True
    )
    num_processes: int | None = option(None, "The number of processes.", low=1, local=True)
    process_id: int | None = option(None, "The number of this process, from 0.", low=0, local=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunFlags(Options):
    TOPIC = "The run"

    workdir: str = option(
        "", "The folder of the run; empty means runs/GAME-METHOD-SEED.", free=True, common=True
    )
    seed: int = option(0, "The seed of all random numbers.", low=0, high=2**32 - 1, common=True)
    checkpoint_seconds: float = option(
        30.0, "The number of seconds between checkpoints.", low=0, free=True
    )
    resume_anyway: bool = option(
        False, "Whether a stored run goes on though its flags, code or inputs differ.", local=True
    )
    tensorboard: bool = option(False, "Whether metrics are also logged for TensorBoard.", free=True)
    wandb: bool = option(
        False,
        "Whether metrics and flags are also logged to Weights & Biases.",
        free=True,
    )

    def _run_options(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("checkpoint_seconds", "tensorboard", "wandb")
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkFlags(HostFlags, RunFlags):
    TOPIC = "The network and the optimiser"

    total_steps: int = option(
        100_000,
        "The number of steps to train for. A larger one extends a stored run.",
        low=1,
        grows=True,
        common=True,
    )
    torso: str = option(
        "auto",
        "The part of the network that encodes an observation; auto suits it to the game.",
        choices=("auto", *TORSO_NAMES),
        factory=True,
    )
    width: int = option(
        0, "The number of units in a dense layer; 0 means the torso's usual one.", low=0, high=8192
    )
    lstm: int = option(
        0, "The number of units in an LSTM after the torso; 0 means none.", low=0, high=8192
    )
    inventory_heads: tuple[str, ...] = option((), "The heads that also see the inventory directly.")
    normalise: bool | None = option(
        None,
        "Whether observations and rewards are scaled by running statistics; unset means for the "
        "environments of Gymnasium, gymnax, JaxMARL and PettingZoo.",
    )
    dtype: str | None = option(None, "The type in which hidden layers multiply.", choices=DTYPES)
    init_from: str = option("", "The stored agent to start from, with its network.", common=True)
    learning_rate: float = option(5e-4, "The learning rate at the start.", low=0)
    learning_rate_decay: float = option(
        0.9, "The share of the learning rate that is lost, linearly, by the end.", low=0, high=1
    )
    muon: bool = option(False, "Whether Muon replaces Adam for the matrices of hidden layers.")
    max_gradient_norm: float = option(0.5, "The norm at which a gradient is clipped.", low=1e-9)
    clip_seconds: float = option(
        30.0, "The number of seconds of play that the report shows.", low=0, high=600, free=True
    )

    def learning_rate_at(self, steps: int) -> float:
        # In this order a constant rate compiles to the same program, whatever the run's length.
        rate = self.learning_rate * (1 - self.learning_rate_decay / self.total_steps * steps)
        return rate * (rate > 0)

    def optimiser(self) -> optax.GradientTransformation:
        """With a learning rate of 1, which `learning_rate_at` multiplies."""
        clip = optax.clip_by_global_norm(self.max_gradient_norm)
        if not self.muon:
            return optax.chain(clip, optax.adam(1.0, eps=1e-5))
        # With this scale its steps are as long as Adam's, so one learning rate suits both.
        options: dict[str, Any] = {"beta": 0.9, "consistent_rms": 0.2}
        muon = optax.contrib.muon(1.0, **options, muon_weight_dimension_numbers=_hidden_matrices)
        return optax.chain(clip, muon)


def _hidden_matrices(params: Any) -> Any:
    """Those that Muon trains. Embeddings, output layers and narrow matrices are left to Adam."""

    def choose(path: Any, x: Any) -> Any:
        is_hidden = not _OUTER.search(jax.tree_util.keystr(path, simple=True, separator="/"))
        is_wide = x.ndim == 2 and min(x.shape) > 16
        return optax.contrib.MuonDimensionNumbers() if is_hidden and is_wide else None

    return jax.tree.map_with_path(choose, params)


def origin(config: NetworkFlags, path: Path) -> Agent | None:
    """The stored agent that sets the network and the game's form, if there is one.

    A run that has begun has its own, and no longer needs the one in `--init_from`.
    """
    with contextlib.suppress(UserError):  # a damaged agent is made again from the checkpoint
        if folder.has_begun(path):
            return _load(config, path / "agent")
    if not config.init_from:
        return None
    return _one_network(config, "init_from", config.init_from, getattr(config, "per_seat", False))


def teacher_params(config: NetworkFlags, name: str, spec: Spec, network: Network) -> Params:
    """Those of the agent in `--teacher_from`, as parameters of the learner's network."""
    teacher = _one_network(config, "teacher_from", name, per_seat=False)
    agent_files.check_fits(teacher, spec, name)
    key = jax.random.key(0)
    params = warm_start(teacher, network, key)
    if teacher.architecture.normalise != network.architecture.normalise:
        raise UserError(f"The teacher {name} needs --normalise={teacher.architecture.normalise}.")
    shapes = (jax.tree.map(np.shape, each) for each in (params, jax.eval_shape(network.init, key)))
    if operator.ne(*shapes) or teacher.architecture.torso != network.architecture.torso:
        raise UserError(f"--teacher_from needs the learner's network, and {name} has another.")
    return params


def _load(config: NetworkFlags, name: str | Path) -> Agent:
    """Of a relay's population, the main agent that finishes all its openings."""
    agent = agent_files.load(
        name, trusted_torsos([config.torso], getattr(config, "game", ""))
    ).agent
    if not agent.architecture.opening_steps:
        return agent
    first, second = (agent.members(seat)[0][0]["rest"] for seat in (0, 1))
    plain = dataclasses.replace(agent.architecture, opening_steps=0)
    more: Any = {"race": agent.race, "second_seat": second if agent.is_per_seat else None}
    return Agent(spec=agent.spec, architecture=plain, params=first, **more)


def _one_network(config: NetworkFlags, flag: str, name: str, per_seat: bool) -> Agent:
    if isinstance(agent := _load(config, name), Population):
        raise UserError(f"--{flag} needs one network. Name the run, or one of its players/N.")
    if agent.is_per_seat and not per_seat:
        script.note(f"{name} has a network for each seat. This run takes the first's.")
    return agent


def network_parts(
    config: NetworkFlags, spec: Spec, stored: Agent | None, game: Game | None = None
) -> dict[str, Any]:
    """The arguments that all trainers take, but for the objective."""
    if config.normalise is None and not stored:
        is_unscaled = (
            getattr(wrappers.unwrapped(game), "is_unscaled", False) if game else spec.bounds
        )
        config = dataclasses.replace(config, normalise=bool(is_unscaled))
    return {
        "network": _network(spec, _architecture(config, spec, stored)),
        "optimiser": config.optimiser(),
        "schedule": config.learning_rate_at,
        "init_from": stored if config.init_from else None,
    }


def _architecture(config: NetworkFlags, spec: Spec, stored: Agent | None) -> Architecture:
    if not stored and config.torso == "auto":
        torso = registry.load(getattr(config, "game", "")).torso or usual_torso(spec)
        config = dataclasses.replace(config, torso=torso)
    names = ("torso", "width", "lstm", "inventory_heads", "critic", "normalise")
    wanted = {name: getattr(config, name) for name in names if name in vars(config)}
    wanted = {name: value for name, value in wanted.items() if value != getattr(type(config), name)}
    if wanted.get("critic") == "opponent" and spec.players != 2:
        raise UserError("--critic=opponent needs a game for two players.")
    if (is_own := factories.is_factory(config.torso)) and wanted.pop("width", 0):
        script.note(f"--width has no effect on {config.torso}. Give it as the factory's argument.")
    dtype: dict[str, Any] = {"dtype": config.dtype} if config.dtype else {}
    if not stored:
        return Architecture(**wanted | (torsos.made(config.torso) if is_own else {}) | dtype)
    agent_files.check_fits(stored, spec, config.init_from or config.workdir)
    found = stored.architecture
    if found.critic == "shared":  # the agent may gain a critic of its own
        found = dataclasses.replace(found, critic=wanted.get("critic", "shared"))
    for name, value in wanted.items():
        if value != getattr(found, name) and not (
            name == "torso" and is_own and not found.built_in
        ):
            had = torsos.name_of(found) if name == "torso" else getattr(found, name)
            raise UserError(f"--{name} contradicts --init_from, whose agent has {had}.")
    return dataclasses.replace(found, **dtype)  # the type changes no parameter


def _network(spec: Spec, architecture: Architecture) -> Network:
    try:
        return make_network(spec, architecture)
    except Exception as error:  # a torso of the user's may raise anything
        flags = "--torso" + " or --inventory_heads" * bool(architecture.inventory_heads)
        raise UserError(f"{error} Change {flags}.") from error
