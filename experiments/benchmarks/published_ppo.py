"""PPO as one jitted function, with the settings that gymnax and JaxMARL publish for three games.

python -m experiments.benchmarks.published_ppo --game=smax --total_steps=2e6 --seed=0

It shares no code with the library, and none with theirs. The agents of a team share a network, and
each learns from its own view and reward (IPPO).
"""

import dataclasses
import functools
import time
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from experiments.flags import script
from experiments.flags.options import Options, option
from games.adapters.jaxmarl_games import library
from games.outside import extras

_LENGTH, _EPOCHS, _SCORED = 128, 4, 1024


class Settings(NamedTuple):
    games: int
    minibatches: int
    rate: float
    width: int
    longest: int
    discount: float = 0.99
    clip: float = 0.2
    norm: float = 0.5
    anneals: bool = True
    gru: bool = False
    activation: Any = nn.relu


SETTINGS = {
    # agents/Breakout-MinAtar/ppo.yaml of gymnax-blines
    "breakout": Settings(64, 8, 5e-4, 256, 1000, discount=0.999, anneals=False),
    # ippo_rnn_smax.yaml and ippo_ff_mpe.yaml of JaxMARL's baselines
    "smax": Settings(128, 4, 4e-3, 128, 101, clip=0.05, norm=0.25, gru=True),
    "spread": Settings(16, 4, 2.5e-4, 64, 26, activation=nn.tanh),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The flags of this script; `--help` explains each."""

    game: str = option("spread", "The game, with its published settings.", choices=(*SETTINGS,))
    total_steps: int = option(2_000_000, "The number of steps to train for.", low=1)
    seed: int = option(0, "The seed of all random numbers.", low=0)


class _ActorCritic(nn.Module):
    settings: Settings
    actions: int

    @nn.compact
    def __call__(self, memory: jax.Array, x: jax.Array, legal: jax.Array, first: jax.Array) -> Any:
        def layer(x: jax.Array) -> jax.Array:
            dense = nn.Dense(self.settings.width, kernel_init=nn.initializers.orthogonal(2**0.5))
            return self.settings.activation(dense(x))

        def recur(cell: nn.GRUCell, memory: jax.Array, row: Any) -> Any:
            return cell(memory * ~row[1][:, None], row[0])

        if self.settings.gru:
            scan = nn.scan(recur, variable_broadcast="params", split_rngs={"params": False})
            memory, x = scan(nn.GRUCell(self.settings.width), memory, (layer(x), first))
        actor, critic = (layer(x if self.settings.gru else layer(x)) for _ in range(2))
        logits = nn.Dense(self.actions, kernel_init=nn.initializers.orthogonal(0.01))(actor)
        value = nn.Dense(1, kernel_init=nn.initializers.orthogonal())(critic)[..., 0]
        return memory, nn.log_softmax(jnp.where(legal, logits, -1e9)), value


def _environment(game: str) -> tuple[Any, Any]:
    """`reset` and `step` of one game. Both give its state and its agents' `[n, ...]` arrays."""
    if game == "breakout":
        env = extras.load("gymnax", "gymnax").make("Breakout-MinAtar")[0]

        def shown(seen: Any, state: Any, reward: Any = 0.0, done: Any = True, _: Any = 0) -> Any:
            rest = jnp.float32(reward)[None], jnp.bool(done)[None]
            return state, (seen.reshape(1, -1), jnp.ones((1, 3), bool), *rest)

        return lambda key: shown(*env.reset(key)), lambda *x: shown(*env.step(*x[:2], x[2][0]))
    if game == "smax":
        scenario = library().environments.smax.map_name_to_scenario("2s3z")
        env = library().make("HeuristicEnemySMAX", scenario=scenario)
    else:
        env = library().make("MPE_simple_spread_v3")

    def stacked(seen: Any, state: Any, reward: Any = None, done: Any = None, _: Any = 0) -> Any:
        legal = env.get_avail_actions(state) if game == "smax" else dict.fromkeys(seen, jnp.ones(5))
        each = seen, legal, reward or dict.fromkeys(seen, 0.0)
        seen, legal, reward = (jnp.array([x[agent] for agent in env.agents]) for x in each)
        return state, (
            seen,
            legal > 0,
            reward,
            jnp.full(len(seen), (done or {}).get("__all__", True)),
        )

    def step(key: jax.Array, state: Any, action: jax.Array) -> Any:
        return stacked(*env.step(key, state, dict(zip(env.agents, action, strict=True))))

    return lambda key: stacked(*env.reset(key)), step


def run(config: Config) -> script.Summary:
    """The speed after compilation, and an agent's mean return in 1,024 fresh episodes."""
    own, (reset, step) = SETTINGS[config.game], _environment(config.game)
    iterations = -(-config.total_steps // (own.games * _LENGTH))
    rate = optax.linear_schedule(own.rate, own.rate * (not own.anneals), iterations)
    adam = optax.adam(lambda count: rate(count // (_EPOCHS * own.minibatches)), eps=1e-5)
    optimiser = optax.chain(optax.clip_by_global_norm(own.norm), adam)
    network: Any = _ActorCritic(own, jax.eval_shape(reset, jax.random.key(0))[1][1].shape[-1])
    flat = functools.partial(jax.tree.map, lambda x: jax.lax.collapse(x, 0, 2))

    def start(key: jax.Array, games: int) -> Any:
        state, shown = jax.vmap(reset)(jax.random.split(key, games))
        return state, flat(shown), jnp.zeros((shown[2].size, own.width))

    def play(params: Any, games: int, now: Any, key: jax.Array) -> Any:
        state, (seen, legal, _, first), memory = now
        keys = jax.random.split(key, games + 1)
        memory, log_p, value = network.apply(params, memory, seen[None], legal[None], first[None])
        action = jax.random.categorical(keys[0], log_p[0])
        state, shown = jax.vmap(step)(keys[1:], state, action.reshape(games, -1))
        taken = jnp.take_along_axis(log_p[0], action[:, None], 1)[:, 0]
        row = (seen, legal, first), action, taken, value[0], *flat(shown[2:])
        return (state, flat(shown), memory), row

    def loss(
        params: Any, memory: Any, inputs: Any, action: Any, taken: Any, old: Any, gae: Any
    ) -> Any:
        _, log_p, value = network.apply(params, memory[0], *inputs)
        ratio = jnp.exp(jnp.take_along_axis(log_p, action[..., None], 2)[..., 0] - taken)
        moved, scaled = (value - old).clip(-own.clip, own.clip), jax.nn.standardize(gae, None)
        error = jnp.maximum((value - old - gae) ** 2, (moved - gae) ** 2)
        gain = jnp.minimum(ratio * scaled, ratio.clip(1 - own.clip, 1 + own.clip) * scaled)
        return (0.25 * error - gain + 0.01 * (jnp.exp(log_p) * log_p).sum(axis=-1)).mean()

    def back(later: Any, row: Any) -> Any:
        (gae, following), (value, reward, done) = later, row
        gae = reward + own.discount * ~done * (following + 0.95 * gae) - value
        return (gae, value), gae

    def iteration(now: Any, key: jax.Array) -> Any:
        (learner, games), keys = now, jax.random.split(key, _LENGTH + _EPOCHS)
        acting, memory = functools.partial(play, learner[0], own.games), games[2][None]
        games, rows = jax.lax.scan(acting, games, keys[:_LENGTH])
        last = acting(games, key)[1][3]
        batch = memory, *rows[:4], jax.lax.scan(back, (0 * last, last), rows[3:], reverse=True)[1]
        if not own.gru:  # steps are shuffled, and not whole columns
            batch = memory[:, :0], *jax.tree.map(lambda x: x[None], flat(batch[1:]))

        def update(learner: Any, columns: jax.Array) -> Any:
            own_part = jax.tree.map(lambda x: x[:, columns] if x.size else x, batch)
            change, state = optimiser.update(jax.grad(loss)(learner[0], *own_part), learner[1])
            return (optax.apply_updates(learner[0], change), state), None

        order = jax.vmap(lambda key: jax.random.permutation(key, batch[2].shape[1]))(keys[_LENGTH:])
        order = order.reshape(_EPOCHS * own.minibatches, -1)
        return (jax.lax.scan(update, learner, order)[0], games), None

    def score(params: Any, key: jax.Array) -> jax.Array:
        acting, keys = functools.partial(play, params, _SCORED), jax.random.split(key, own.longest)
        reward, done = jax.lax.scan(acting, start(key, _SCORED), keys)[1][4:]
        return (reward * (done.cumsum(axis=0) - done == 0)).sum(axis=0).mean()

    def train(key: jax.Array) -> Any:
        keys = jax.random.split(key, iterations + 2)
        _, (seen, legal, _, first), memory = games = start(keys[0], own.games)
        params = network.init(keys[1], memory, seen[None], legal[None], first[None])
        return jax.lax.scan(iteration, ((params, optimiser.init(params)), games), keys[2:])[0][0][0]

    key, scoring_key = jax.random.split(jax.random.key(config.seed))
    compiled, began = jax.jit(train).lower(key).compile(), time.perf_counter()
    params, steps = jax.block_until_ready(compiled(key)), iterations * own.games * _LENGTH
    summary = {"steps": steps, "steps_per_second": steps / (time.perf_counter() - began)}
    return summary | {"mean_return": float(jax.jit(score)(params, scoring_key))}


if __name__ == "__main__":
    script.execute(Config, run, None, __doc__)
