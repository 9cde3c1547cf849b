"""AlphaStar's network and loss, on made-up play at sizes that are not minicraft's."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import agents
import games
from agents.networks.alphastar import spatial
from agents.networks.alphastar.network import Commanded
from agents.objectives.alphastar import AlphaStarLoss
from experiments.benchmarks.alphastar_speed import made_up, resized
from games.strategy import commands

SPEC = resized(types=5, delays=3, selections=3, entities=7, side=8)
NETWORK = agents.make_network(SPEC, agents.Architecture(torso="alphastar_small", critic="opponent"))
T, B = 4, 48
STEPS, RIVAL = made_up(SPEC, T, B, 0), made_up(SPEC, T, B, 1).observation
SEEN, POINTERS = STEPS.observation, [*commands.selections(SPEC.actions), commands.TARGET_UNIT]
RNG = np.random.default_rng(0)
# Fresh output layers are nearly zero, which would hide mistakes.
PARAMS = jax.tree.map(
    lambda x: np.float32(RNG.normal(size=x.shape) / np.sqrt(x.shape[0] + 8)),
    jax.eval_shape(NETWORK.init, jax.random.key(0)),
)
APPLY = jax.jit(NETWORK.apply)


@functools.cache
def sampled():
    """Step by step, as an actor does."""
    decide, memory = jax.jit(agents.policy.decide, static_argnums=0), NETWORK.initial_memory(B)
    decisions, steps = [], STEPS._replace(observation=(SEEN, RIVAL))
    for t in range(T):
        step = jax.tree.map(lambda x, t=t: x[t], steps)
        decision, memory = decide(NETWORK, PARAMS, step, memory, jax.random.key(t))
        decisions.append(decision)
    return jax.tree.map(lambda *xs: np.stack(xs), *decisions)


def forced(seen=SEEN, rival=RIVAL, action=None):
    """The log-probability of each head's choice, and the value."""
    action, steps = action or sampled().action, STEPS._replace(observation=(seen, rival))
    output, _ = APPLY(PARAMS, steps, NETWORK.initial_memory(B), action)
    return log_probs(output.logits, action) | {"value": output.value}


def log_probs(logits, action):
    return jax.jit(agents.policy.log_probs)(logits, action, STEPS.legal)


def assert_same(first, second):
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=2e-4, err_msg=name)


def changed(first, second):
    return {name for name in first if not np.allclose(first[name], second[name], atol=1e-4)}


@pytest.mark.long
def test_sampled_and_teacher_forced_log_probabilities_agree():
    drawn = log_probs(sampled().logits, sampled().action)
    assert_same(drawn | {"value": sampled().value}, forced())
    assert all(each.min() < -0.3 for each in drawn.values())


def test_nothing_illegal_is_sampled():
    action, several = sampled().action, 0
    for at in np.ndindex(T, B):
        mask = {name: each[at][action["action_type"][at]] for name, each in SEEN["masks"].items()}
        assert action["queued"][at] <= mask["queued"]
        for head, name in (("target_unit", "target"), ("target_point", "point")):
            choice = action[head][at]
            assert mask[name][choice - 1] if choice else not mask[name].any()
        picks = [action[head][at] for head in POINTERS[:-1]]
        units = picks[: np.count_nonzero(picks)]
        assert all(unit and mask["select"][unit - 1] for unit in units)
        assert len(set(units)) == len(units) <= (3 if mask["several"] else 1)
        assert bool(units) == mask["select"].any()
        several += len(units) > 1
    assert several > 10


@pytest.mark.long
def test_an_argument_that_is_not_used_is_certain():
    def flat(tree):
        return jax.tree.map(lambda x: np.reshape(x, (T * B, *x.shape[2:])), tree)

    used = commands.used(*flat((SEEN["masks"], STEPS.legal, sampled().action)))
    for head in [*POINTERS, "queued", "target_point"]:
        assert 0 < used[head].sum() < T * B
        assert (flat(forced())[head][~used[head]] == 0).all()


def test_padding_changes_nothing():
    def spoilt(seen, where):
        entities = seen["entities"].copy()
        entities[..., 1:] += 3 * where[..., None]
        return seen | {"entities": entities, "cells": np.where(where, 9, seen["cells"])}

    ours, theirs = (seen["entities"][..., 0] == 0 for seen in (SEEN, RIVAL))
    assert_same(forced(spoilt(SEEN, ours), spoilt(RIVAL, theirs)), forced())
    assert changed(forced(spoilt(SEEN, ~ours)), forced()) == {*SPEC.actions, "value"}


def test_the_order_of_entities_changes_nothing():
    order = np.array([3, 6, 0, 1, 5, 2, 4])
    seen = SEEN | {name: SEEN[name][:, :, order] for name in ("entities", "cells")}
    seen["masks"] = SEEN["masks"] | {k: SEEN["masks"][k][..., order] for k in ("select", "target")}
    renamed = np.append(0, order.argsort() + 1).astype(np.int32)
    action = sampled().action | {head: renamed[sampled().action[head]] for head in POINTERS}
    assert_same(forced(seen, action=action), forced())


def test_only_the_value_sees_the_opponent_and_nothing_sees_the_coaching():
    assert changed(forced(rival=SEEN), forced()) == {"value"}
    assert not changed(forced(SEEN | {"coaching": RIVAL["coaching"]}), forced())
    assert "action_type" in changed(forced(SEEN | {"z": RIVAL["z"]}), forced())


def test_a_head_depends_on_the_choices_before_it_and_on_none_after():
    action = sampled().action | {"delay": (sampled().action["delay"] + 1) % 3}
    assert changed(forced(action=action), forced()) == {*SPEC.actions} - {"action_type"}


def test_scattering_adds_up_the_entities_of_a_cell():
    layers = spatial.scatter(jnp.array([[[1.0], [2.0], [4.0]]]), jnp.array([[5, 1, 5]]), 2, 3)
    np.testing.assert_array_equal(layers[0, ..., 0], [[0, 2, 0], [0, 0, 5]])


@pytest.mark.parametrize(
    ("torso", "critic", "game", "message"),
    [
        ("alphastar_small", "shared", "catch", "needs a game of commands"),
        ("alphastar_paper", "separate", "minicraft", "shared or opponent"),
    ],
)
def test_a_network_that_cannot_be_built_says_why(torso, critic, game, message):
    with pytest.raises(ValueError, match=message):
        agents.make_network(games.make(game).spec, agents.Architecture(torso=torso, critic=critic))


@jax.jit
def pull(active, rewards, win, log_rho):
    """How far a step down the loss moves each head's first logit, in episodes of one step."""
    heads, parts = ("action_type", "delay", "queued"), ("built", "order")
    zeros, logits = jnp.zeros((2, 1)), dict.fromkeys(heads, jnp.zeros((2, 1, 2)))
    last = jnp.array([[False], [True]])
    coaching = {
        "active": {name: active[i] | (zeros > 0) for i, name in enumerate(parts)},
        "rewards": {name: rewards[i] * last for i, name in enumerate(parts)},
    }
    legal = dict.fromkeys(heads, jnp.ones((2, 1, 2), bool))
    steps = type(STEPS)({"coaching": coaching}, win * last, last, zeros > 0, legal, last, zeros)
    mu = {head: 0.5 / jnp.exp(log_rho[i]) for i, head in enumerate(heads)}
    behaviour = {head: jnp.log(jnp.array([[[p, 1 - p]]])) for head, p in mu.items()}
    action = dict.fromkeys(heads, jnp.zeros((1, 1), int))
    unroll = agents.Unroll(steps, action, behaviour, zeros, (), last[:1])

    def loss(logits):
        output = Commanded(logits, zeros, action, dict.fromkeys(parts, zeros))
        return AlphaStarLoss()(output, unroll, None)[0]

    return -2 * jnp.stack([jax.grad(loss)(logits)[head][0, 0, 0] for head in heads])


@pytest.mark.parametrize(
    ("active", "rewards", "win", "rho", "expected"),
    [
        ([0, 0], [1, 1], 1, [1, 1, 1], [2, 2, 2]),  # V-trace and UPGO, each with a weight of 1
        ([1, 0], [1, 1], 0, [1, 1, 1], [6, 6, 6]),
        ([0, 1], [1, -1], 0, [1, 1, 1], [-4, -4, -4]),
        ([0, 0], [0, 0], 1, [0.75, 2, 1], [1.5, 2, 2]),  # each group has a clipped ratio
    ],
)
def test_each_reward_pulls_with_the_papers_weight(active, rewards, win, rho, expected):
    moved = pull(np.array(active, bool), np.float32(rewards), np.float32(win), np.log(rho))
    np.testing.assert_allclose(moved, expected, atol=1e-4)


def test_its_parameters_can_be_made_inside_a_traced_function():
    spec = games.make("minicraft").spec
    network = agents.make_network(spec, agents.Architecture(torso="alphastar_small"))
    traced = jax.make_jaxpr(network.init)(key := jax.random.key(0)).out_avals
    expected = jax.tree.leaves(jax.eval_shape(network.init, key))
    assert [x.shape for x in traced] == [x.shape for x in expected]
