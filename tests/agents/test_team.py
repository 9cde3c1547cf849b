"""The shared actor, the centralised critic, MAPPO's ratios, and many players in one batch."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import losses
from agents import PPO, Architecture, Impala, Unroll, acting, make_network
from agents.networks import seating
from agents.networks.network import Output
from games import Spec, TimeStep
from tests.agents.unrolls import drawn

N = 3
SPEC = Spec(
    observation={
        "own": jax.ShapeDtypeStruct((N, 4), jnp.float32),
        "others": jax.ShapeDtypeStruct((N, 2 * N, 5), jnp.float32),
    },
    actions={f"unit_{unit}": 2 + N for unit in range(N)},
    players=2,
)


@functools.cache
def built(**architecture):
    network = make_network(SPEC, Architecture(torso="team", width=8, **architecture))
    return network, jax.jit(network.apply), [drawn(network, 0.5, seed) for seed in range(4)]


def views(seed, columns=2):
    rng = np.random.default_rng(seed)
    return jax.tree.map(
        lambda x: np.float32(rng.normal(size=(2, columns, *x.shape))), SPEC.observation
    )


def steps_of(observation):
    valid = np.ones(jax.tree.leaves(observation)[0].shape[:2], bool)
    return TimeStep(observation, None, None, None, None, valid, None)


def think(observation, **architecture):
    network, apply, many = built(**architecture)
    output, _ = apply(many[0], steps_of(observation), network.initial_memory(2))
    return np.stack(list(output.logits.values()), axis=2), np.asarray(output.value)


@settings(max_examples=15)
@given(st.integers(0, 999), st.permutations(range(N)), st.permutations(range(N)))
def test_renumbering_units_renumbers_actions_and_keeps_the_value(seed, ours, theirs):
    seen = views(seed)
    others = seen["others"][:, :, ours][:, :, :, [*theirs, *(N + np.array(ours))]]
    logits, value = think(seen, lstm=4)
    moved, same = think({"own": seen["own"][:, :, ours], "others": others}, lstm=4)
    expected = logits[:, :, ours][..., [0, 1, *(2 + np.array(theirs))]]
    np.testing.assert_allclose(moved, expected, atol=1e-4)
    np.testing.assert_allclose(same, value, atol=1e-4)


def test_a_unit_acts_on_its_own_view_and_the_value_sees_all():
    seen, changed = views(0), views(0)
    changed["others"][:, :, 0] += 1
    (logits, value), (after, other_value) = think(seen, lstm=4), think(changed, lstm=4)
    assert (logits != after).any(axis=(0, 1, 3)).tolist() == [True, False, False]
    assert (value != other_value).all()


def test_the_opponents_view_reaches_the_critic_and_never_the_policy():
    (logits, value), (after, other_value) = (
        think((views(0), views(seed)), critic="opponent", lstm=4) for seed in (1, 2)
    )
    np.testing.assert_array_equal(logits, after)
    assert (value != other_value).all()


def test_each_player_is_paired_with_its_opponents_observation():
    flags = np.zeros(2, bool)
    step = TimeStep(np.arange(4).reshape(2, 2), np.zeros((2, 2)), flags, flags, {}, flags, None)
    own, theirs = acting.by_player(step, with_opponent=True).observation
    assert (own.tolist(), theirs.tolist()) == ([0, 1, 2, 3], [1, 0, 3, 2])


@settings(max_examples=8)
@given(st.lists(st.integers(0, 3), min_size=40, max_size=40).map(np.array))
def test_seated_players_each_get_their_own_networks_output_and_an_idle_one_its_memory(member):
    network, apply, many = built(lstm=4)
    steps = jax.tree.map(lambda x: x[:1], steps_of(views(0, columns=40)))
    before = jax.tree.map(lambda x: np.asarray(x) + 0.5, network.initial_memory(40))
    found = seated(network)(seating.stack(many[:3]), steps, (member, before))
    output, (_, memory) = jax.device_get(found)
    check = functools.partial(np.testing.assert_allclose, atol=1e-4)
    for player in range(3):
        own, (alone, after) = member == player, jax.device_get(apply(many[player], steps, before))
        jax.tree.map(lambda a, b, own=own: check(a[:, own], b[:, own]), output, alone)
        jax.tree.map(lambda a, b, own=own: check(a[own], b[own]), memory, after)
    jax.tree.map(lambda a, b: check(a[member == 3], b[member == 3]), memory, before)


@functools.cache
def seated(network):
    return jax.jit(seating.seated(network).apply)


def two_heads(rewards):
    """An unroll of one step in two columns, where both heads played 0 at even odds."""
    flags, heads = np.zeros((2, 2), bool), ("a", "b")
    legal = dict.fromkeys(heads, np.ones((2, 2, 2), bool))
    reward = np.float32([[0, 0], rewards])
    steps = TimeStep(None, reward, flags, flags, legal, ~flags, 0 * reward)
    action, logits = np.zeros((1, 2), int), np.zeros((1, 2, 2), np.float32)
    return Unroll(
        steps, dict.fromkeys(heads, action), dict.fromkeys(heads, logits), 0 * reward, (), flags[:1]
    )


def test_mappo_clips_each_heads_ratio_where_ppo_clips_their_product():
    """Advantages standardise to ±1. The first column's ratios are 1.5 and 0.5, the second's 1."""
    chances = {"a": [[0.75, 0.25], [0.5, 0.5]], "b": [[0.25, 0.75], [0.5, 0.5]]}
    output = Output({h: jnp.log(jnp.array([p, p])) for h, p in chances.items()}, jnp.zeros((2, 2)))
    for per_head, expected in ((True, -(1.2 + 0.5 - 2) / 2), (False, -(0.75 - 1) / 2)):
        _, metrics = PPO(per_head=per_head)(output, two_heads([1, -1]), None)
        assert metrics["policy_loss"] == pytest.approx(expected, abs=1e-6)


def test_with_td_lambda_the_value_ignores_the_importance_weights():
    unlikely = jnp.log(jnp.full((2, 2, 2), jnp.array([0.25, 0.75])))
    output = Output({"a": unlikely, "b": unlikely}, jnp.zeros((2, 2)))
    for td_lambda, target in ((0.8, 2.0), (None, 2.0 * 0.25)):
        _, metrics = Impala(td_lambda=td_lambda)(output, two_heads([2, 2]), None)
        assert metrics["value_loss"] == pytest.approx(losses.value_loss([[0.0]], [[target]]))
