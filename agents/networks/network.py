"""A torso, an optional LSTM, a head for each part of the action, and a value."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.networks import normalisation, precision, recurrent, relay, team, views
from agents.networks.alphastar import core
from agents.networks.alphastar.network import AlphaStarNetwork
from agents.networks.alphastar.sizes import SIZES
from agents.networks.architecture import OWN_NETWORK, Architecture, check
from agents.networks.torsos import SMALL, Funnel, Mlp, ResidualMlp, parts_of
from games import registry
from games.contract import Action, Spec, TimeStep
from games.cpu import barrier
from losses import Normal

type Params = Any
type Memory = Any
"""A pytree of `[B, ...]`; empty for a network without an LSTM."""

_AGENTS_WIDTH = 128
"""A torso runs once for each agent of a team, so by default it is no wider than this."""


class Output(NamedTuple):
    """What a network says about a sequence of steps.

    Attributes:
        logits: `{head: [T, B, A]}`, illegal actions included. Q-learning reads action values here.
            A team has `[T, B, n, A]`, and a continuous head has a `losses.Normal`.
        value: `[T, B]`.
    """

    logits: dict[str, Any]
    value: jax.Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class Network:
    """A network as pure functions.

    Attributes:
        init: Parameters from a key.
        apply: `(params, steps [T, B], memory) -> (output, memory)`, with one player per column.
            The memory is cleared on each episode's first step.
        initial_memory: The memory of a batch of this size.
        sees_opponent: Whether `apply` wants each observation paired with the opponent's, as
            `(own, opponent)`. Only the value depends on the second.
        autoregressive: Whether a head depends on the choices before it. `apply` then takes a
            fourth argument: those choices, or the noise by which to make them.
        architecture: What `make_network` built it from. A changed copy has none.
    """

    init: Callable[[jax.Array], Params]
    apply: Callable[..., tuple[Output, Memory]]
    initial_memory: Callable[[int], Memory]
    sees_opponent: bool = False
    autoregressive: bool = False
    architecture: Architecture = dataclasses.field(default=OWN_NETWORK, init=False, compare=False)


def make_network(spec: Spec, architecture: Architecture) -> Network:
    """Builds a network for a game. Raises `ValueError` if the torso does not suit it."""
    check(spec, architecture)
    build: Callable[..., Network] = _build
    try:
        hash(architecture)
    except TypeError:  # a torso with a list among its fields
        build = _build.__wrapped__
    network = dataclasses.replace(build(_Form.of(spec), architecture))
    object.__setattr__(network, "architecture", architecture)
    return network


def with_opening(network: Network, steps: int) -> Network:
    """A network in which one set of this one's parameters hands over to another."""
    both: Any = dataclasses.replace(network, **relay.relayed(network, steps))  # type: ignore[arg-type]
    if (own := network.architecture) != OWN_NETWORK:
        object.__setattr__(both, "architecture", dataclasses.replace(own, opening_steps=steps))
    return both


@dataclasses.dataclass(frozen=True)
class _Form:
    """A spec, which is equal to another if their networks are."""

    spec: Spec = dataclasses.field(compare=False)
    shapes: tuple

    @classmethod
    def of(cls, spec: Spec) -> "_Form":
        parts, structure = jax.tree.flatten(spec.observation)
        seen = tuple(jax.ShapeDtypeStruct(part.shape, part.dtype) for part in parts)
        limits = tuple((head, spec.limits(head).tobytes()) for head in spec.bounds)
        return cls(spec, (structure, seen, (*spec.actions.items(),), spec.agents, limits))


@functools.lru_cache(16)  # `jit` knows a network by its functions, so equal ones must be the same
def _build(form: _Form, architecture: Architecture) -> Network:
    spec = form.spec
    if steps := architecture.opening_steps:
        return with_opening(_build(form, dataclasses.replace(architecture, opening_steps=0)), steps)
    if architecture.built_in in SIZES:
        return _alphastar(spec, architecture)
    heads, sees_opponent = tuple(sorted(spec.actions.items())), architecture.critic == "opponent"
    shared, has_views = architecture.critic == "shared", views.has_views(spec)
    module = (_body if shared else _ActorAndCritic)(architecture, form, heads)

    def initial_memory(batch: int) -> Memory:
        def of_body(sides: int) -> Memory:
            units = [spec.agents] * has_views
            if architecture.torso == "team":
                units = [sides * spec.observation["own"].shape[0]]
            return recurrent.blank(architecture.lstm, batch, *units)

        return of_body(1) if shared else (of_body(1), of_body(1 + sees_opponent))

    def init(key: jax.Array) -> Params:
        sides = (_blank(spec),) * (1 + sees_opponent)
        variables = module.init(key, sides, jnp.ones((1, 1), bool), initial_memory(1))
        if others := sorted({*variables} - {"params"}):
            raise ValueError(f"A torso may have parameters alone, and this one has {others}.")
        statistics = {normalisation.KEY: normalisation.blank(spec.observation, has_views)}
        return variables["params"] | (statistics if architecture.normalise else {})

    def apply(params: Params, steps: TimeStep, memory: Memory) -> tuple[Output, Memory]:
        sides = steps.observation if sees_opponent else (steps.observation,)
        if architecture.normalise:
            sides = tuple(normalisation.standardised(params[normalisation.KEY], x) for x in sides)
            params = normalisation.without_statistics(params)
        output, memory = precision.apply(
            module, architecture.dtype, params, sides, ~steps.valid, memory
        )
        return Output(*output), memory

    jax.eval_shape(init, jax.random.key(0))  # a torso refuses a shape here, not mid-run
    return Network(
        init=jax.jit(init), apply=apply, initial_memory=initial_memory, sees_opponent=sees_opponent
    )


def _alphastar(spec: Spec, architecture: Architecture) -> Network:
    """Its values are part of it, so seeing the opponent changes no parameter."""
    size = SIZES[architecture.built_in]
    size = size._replace(
        hidden=architecture.width or size.hidden, lstm=architecture.lstm or size.lstm
    )
    module, sees_opponent = AlphaStarNetwork(size), architecture.critic == "opponent"

    def init(key: jax.Array) -> Params:
        legal = {head: jnp.ones((1, 1, count), bool) for head, count in spec.actions.items()}
        first, lead = jnp.ones((1, 1), bool), dict.fromkeys(legal, jnp.zeros((1, 1), int))
        return module.init(key, (_blank(spec),), first, core.blank(size, 1), legal, lead)["params"]

    def apply(params: Params, steps: TimeStep, memory: Memory, lead: Action) -> Any:
        sides = steps.observation if sees_opponent else (steps.observation,)
        inputs = sides, ~steps.valid, memory, steps.legal, lead
        return precision.apply(module, architecture.dtype, params, *inputs)

    # Hundreds of small draws are made once: optimising them would take most of a minute.
    # JAX refuses such options inside another traced function.
    quick = jax.jit(init, compiler_options={"xla_backend_optimization_level": 0})
    nested = jax.jit(init)
    return Network(
        init=lambda key: (nested if isinstance(key, jax.core.Tracer) else quick)(key),
        apply=apply,
        initial_memory=functools.partial(core.blank, size),
        sees_opponent=sees_opponent,
        autoregressive=True,
    )


def _blank(spec: Spec) -> Any:
    return jax.tree.map(lambda x: jnp.zeros((1, 1, *x.shape), x.dtype), spec.observation)


def _body(
    architecture: Architecture, form: _Form, heads: tuple, name: str | None = None
) -> nn.Module:
    """`(sides, first, memory) -> ((logits, value), memory)`, for one side's observation or both."""
    if architecture.torso == "team":
        width = architecture.width or team.WIDTH
        return team.Team(width, architecture.lstm, heads, not form.spec.agents, name=name)
    return _Body(architecture, form, heads, name=name)


class _ActorAndCritic(nn.Module):
    architecture: Architecture
    form: _Form
    heads: tuple[tuple[str, int], ...]

    @nn.compact
    def __call__(self, sides: tuple[Any, ...], first: jax.Array, memory: Memory) -> Any:
        body = functools.partial(_body, self.architecture, self.form)
        (logits, _), actor_memory = body(self.heads, "actor")(sides[:1], first, memory[0])
        (_, value), critic_memory = body((), "critic")(sides, first, memory[1])
        return (logits, value), (actor_memory, critic_memory)


class _Body(nn.Module):
    """Agents with views of their own share all of it. A team without them acts as one."""

    architecture: Architecture
    form: _Form
    heads: tuple[tuple[str, int], ...]

    @nn.compact
    def __call__(self, sides: tuple[Any, ...], first: jax.Array, memory: Memory) -> Any:
        team = [self.form.spec.agents] * views.has_views(self.form.spec)
        # The torso sees [T·B] at once: on a CPU, a convolution inside a scan is many times slower.
        raw = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), sides)
        raw = tuple(views.by_agent(side, *team) for side in raw) if team else raw
        flat = jax.tree.map(_as_float, raw)
        torso, scores = self.architecture.torso, None
        if isinstance(torso, nn.Module):
            x = _features(torso.copy(name="torso"), flat, first.size * math.prod(team))
        elif torso in registry.TORSOS and (own := registry.torso(torso)).scores_moves:
            x, scores = own.whole(self.architecture.width or own.width, ResidualMlp)(raw[0])
        elif torso in registry.TORSOS and own.whole:
            x = own.whole(self.architecture.width or own.width)(raw[0])
        else:
            x = self._encode(jax.tree.leaves(flat), _AGENTS_WIDTH if team else 0)
        x = x.reshape(*first.shape, *team, -1)
        x, memory = recurrent.remember(self.architecture.lstm, x, first, memory)
        inputs = {head: x for head, _ in self.heads}
        if crafting := [head for head in inputs if head in self.architecture.inventory_heads]:
            inventory = _as_float(sides[0]["inventory"].reshape(*first.shape, -1))
            both = jnp.concatenate([x, Funnel(256, name="inventory")(inventory)], axis=-1)
            inputs |= dict.fromkeys(crafting, both)
        logits = {head: self._policy(head, inputs[head]) for head in inputs}
        if scores is not None:
            logits = {head: y + scores.reshape(y.shape) for head, y in logits.items()}
        x = self._pooled(x, sides[0].get(views.STATE)) if team else x
        return (logits, nn.Dense(1, kernel_init=SMALL, name="value")(x)[..., 0]), memory

    @nn.nowrap
    def _encode(self, parts: list[jax.Array], usual: int) -> jax.Array:
        torso, for_vectors, width = parts_of(self.architecture.built_in)
        width = self.architecture.width or usual or width
        images = [x for x in parts if x.ndim == 4 and torso]
        vectors = [x.reshape(len(x), -1) for x in parts if x.ndim != 4 or not torso]
        codes = [torso(width, name=f"image_{i}")(image) for i, image in enumerate(images)]
        if vectors:
            codes.append(for_vectors(width, name="vector")(jnp.concatenate(vectors, axis=-1)))
        return jnp.concatenate(codes, axis=-1)

    @nn.nowrap
    def _policy(self, head: str, x: jax.Array) -> Any:
        """A continuous head's spread is learnt, and is the same in every state."""
        spec = self.form.spec
        shape = spec.all_legal()[head].shape
        size = math.prod(shape[x.ndim - 3 :])
        y = nn.Dense(size, kernel_init=SMALL, name=f"policy_{head}")(x).reshape(
            *x.shape[:2], *shape
        )
        if head not in spec.bounds:
            return y
        spread = self.param(f"spread_{head}", nn.initializers.zeros, shape[-1:])
        # It starts at 0.6 of half the range. An entropy bonus cannot push it far past that range.
        log_scale = 3 * jnp.tanh(jnp.float32(spread) / 2 + 0.55) - 2
        radius = spec.scaled(head, 1.0) - spec.scaled(head, 0.0)
        return Normal(spec.scaled(head, y), jnp.broadcast_to(log_scale + jnp.log(radius), y.shape))

    @nn.nowrap
    def _pooled(self, x: jax.Array, state: Any) -> jax.Array:
        """What the value is read from: the mean of the agents' features, and the global state."""
        batch, width = x.shape[:2], x.shape[-1]
        parts = [x.mean(axis=2), *map(_as_float, jax.tree.leaves(state))]
        whole = jnp.concatenate([part.reshape(math.prod(batch), -1) for part in parts], axis=-1)
        return Mlp(width, name="team")(whole).reshape(*batch, -1)


def _features(torso: nn.Module, sides: tuple[Any, ...], batch: int) -> jax.Array:
    """What a torso of the user's makes of each side's observation, side by side."""
    try:
        features = [torso(side) for side in sides]
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        form = jax.tree.map(lambda x: ["N", *x.shape[1:]], sides[0])
        raise ValueError(f"The torso cannot read the observation {form}: {error}.") from error
    try:
        chex.assert_shape(features, (batch, None))
    except (AssertionError, AttributeError):
        found = jax.tree.map(jnp.shape, features[0])
        raise ValueError(
            f"A torso must give features [N, D], not {found} for N = {batch}."
        ) from None
    return jnp.concatenate(features, axis=-1)


def _as_float(x: jax.Array) -> jax.Array:
    if x.dtype == bool and x.ndim > 2:  # a CPU vectorises the conversion of flat rows alone
        return jnp.float32(barrier(x.reshape(len(x), -1))).reshape(x.shape)
    return x / jnp.float32(255) if x.dtype == jnp.uint8 else x.astype(jnp.float32)
