"""The drafting MiniStar is cyclic, and the draft is blind."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import games
from experiments import evaluation, runs
from games.contract import init_batch, step_batch

pytestmark = pytest.mark.long

GAME = games.make("ministar_draft", team_size=2)


def test_it_keeps_the_contract():
    assert games.check(GAME, steps=210) >= 2


def test_each_kind_beats_the_next_when_the_bot_fights_for_both():
    picks = np.tile([[0, 1], [1, 2], [2, 0]], (8, 1))

    def step(carry, _):
        state, seen, over = carry
        fights = jax.vmap(GAME.scripted)(seen)
        action = {
            "action": jnp.where(seen.valid[:, None, None], fights["action"], picks[..., None])
        }
        state, seen = step_batch(GAME, state, seen.last, action, jax.random.key(1))
        return (state, seen, over | seen.last), seen.reward[:, 0] * ~over

    state, first = jax.jit(init_batch, static_argnums=(0, 2))(GAME, jax.random.key(0), len(picks))
    assert not np.asarray(first.observation["others"])[..., -3:].any()  # nobody has a kind yet
    assert np.asarray(first.legal["action"]).sum(axis=(0, 1, 2)).nonzero()[0].tolist() == [0, 1, 2]
    rewards = jax.lax.scan(step, (state, first, first.last), length=100)[1]
    assert (rewards.sum(axis=0) > 1).mean() > 0.8  # a surrounded pair may be picked off one by one


def test_the_shipped_agent_mixes_the_kinds_and_beats_the_bot():
    game, agent = games.make("ministar_draft", team_size=3), runs.load_agent("ministar_draft")
    step, key = games.open_pool(game, 600, 0).reset(), jax.random.key(0)
    seen, legal = jax.tree.map(lambda x: x[:, 0], (step.observation, step.legal))
    picks, _ = agent.act(seen, agent.initial_memory(600, key), key, legal)
    assert np.bincount(np.ravel([*picks.values()])) / 1800 == pytest.approx(1 / 3, abs=0.1)
    assert evaluation.play(game, agent, "scripted", episodes=128)["win_rate"] > 0.55
