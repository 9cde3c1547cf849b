"""Networks, the policy, unrolls and replay."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
import losses
from agents import policy, replay
from agents.unroll import select
from games import Spec, TimeStep
from tests.agents.unrolls import setup

PIXELS = jax.ShapeDtypeStruct((84, 84, 4), jnp.uint8)


def dense(inputs, outputs):
    return inputs * outputs + outputs


@pytest.mark.parametrize(
    ("torso", "observation", "expected"),
    [
        (
            "mlp",
            jax.ShapeDtypeStruct((48,), "f"),
            dense(48, 512) + dense(512, 512) + 2 + dense(512, 19),
        ),
        (
            "nature_cnn",
            PIXELS,
            dense(256, 32)
            + dense(512, 64)
            + dense(576, 64)
            + dense(7 * 7 * 64, 512)
            + dense(512, 19),
        ),
        (
            "impala_resnet",
            PIXELS,
            dense(36, 16)
            + 4 * dense(144, 16)
            + dense(144, 32)
            + 9 * dense(288, 32)
            + dense(11 * 11 * 32, 256)
            + dense(256, 19),
        ),
    ],
)
def test_networks_have_their_papers_sizes(torso, observation, expected):
    spec = Spec(observation=observation, actions={"action": 18})
    network = agents.make_network(spec, agents.Architecture(torso=torso))
    shapes = jax.eval_shape(network.init, jax.random.key(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == expected


@pytest.mark.parametrize("torso", ["mlp", "nature_cnn", "impala_resnet"])
def test_each_torso_takes_an_lstm_and_stays_outside_its_scan(torso):
    shapes = {
        "image": jax.ShapeDtypeStruct((36, 36, 1), "uint8"),
        "x": jax.ShapeDtypeStruct((2,), "f"),
    }
    spec = Spec(observation=shapes, actions={"move": 3, "fire": 2})
    network = agents.make_network(spec, agents.Architecture(torso=torso, width=8, lstm=4))
    observation = jax.tree.map(lambda x: jnp.ones((5, 2, *x.shape), x.dtype), shapes)
    steps = TimeStep.of(spec, observation)._replace(valid=jnp.ones((5, 2), bool))
    arguments = (jax.eval_shape(network.init, jax.random.key(0)), steps, network.initial_memory(2))
    program, (output, _) = jax.make_jaxpr(network.apply, return_shape=True)(*arguments)
    assert jax.tree.map(np.shape, output) == ({"move": (5, 2, 3), "fire": (5, 2, 2)}, (5, 2))
    (scan,) = [equation for equation in program.eqns if equation.primitive.name == "scan"]
    assert "conv_general" not in str(scan)
    assert ("conv_general" in str(program)) == (torso != "mlp")


@pytest.mark.parametrize("name", ["catch", "tests.toy_games:HighCard", "tests.toy_games:Counter"])
def test_the_learner_recomputes_what_a_recurrent_actor_saw(name):
    network, params, *unrolls = setup(name, lstm=4)
    first, second = jax.device_get(unrolls)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[-1], b[0]), first.steps, second.steps)
    output, _ = jax.jit(network.apply)(
        params, second.steps, jax.tree.map(lambda x: x[0], second.memory)
    )
    np.testing.assert_allclose(output.value, second.value, atol=1e-5)
    log_pi = losses.log_softmax(output.logits["action"][:-1])
    np.testing.assert_allclose(log_pi, second.logits["action"], atol=1e-5)


def test_memory_lasts_for_an_episode_and_no_longer():
    network, params, _, unroll = setup("catch", lstm=4)
    clean, other = network.initial_memory(4), jax.tree.map(jnp.ones_like, network.initial_memory(4))
    same = np.equal(
        *(jax.jit(network.apply)(params, unroll.steps, m)[0].value for m in (clean, other))
    )
    np.testing.assert_array_equal(same, np.cumsum(~unroll.steps.valid, axis=0) > 0)


def test_no_column_mixes_two_games():
    identity = setup("tests.toy_games:Counter", lstm=4)[3].steps.observation[..., 0]
    assert (identity == identity[0]).all()
    assert len(set(identity[0].tolist())) == 4


def test_each_seat_gets_its_own_view_action_and_reward():
    unroll = setup("tests.toy_games:HighCard", lstm=4)[2]
    np.testing.assert_array_equal(unroll.steps.observation[0], np.tile(np.eye(2), (4, 1)))
    action = unroll.action["action"].reshape(8, 4, 2)
    expected = np.sign(action - action[..., ::-1]).reshape(8, 8) * unroll.mask
    assert expected.any()
    np.testing.assert_array_equal(unroll.steps.reward[1:], expected)


def test_illegal_actions_are_never_drawn():
    assert set(setup("tests.toy_games:Lock", count=64)[2].action["a"].ravel().tolist()) == {0, 1, 2}


def test_epsilon_greedy_spreads_epsilon_over_the_legal_actions():
    logits = policy.epsilon_greedy(jnp.array([9.0, 1, 2, 0]), jnp.array([0, 1, 1, 1], bool), 0.3)
    np.testing.assert_allclose(np.exp(logits), [0, 0.1, 0.8, 0.1], atol=1e-6)


def test_shaping_adds_only_a_constant_to_an_episodes_return():
    unroll = setup("catch", lstm=4)[2]
    potential = jax.random.normal(jax.random.key(1), unroll.value.shape)
    unroll = unroll._replace(steps=unroll.steps._replace(potential=potential))
    plain, shaped = (agents.Rewards(discount=0.9, shaping=w)(unroll)[0][:6] for w in (0, 2))
    np.testing.assert_allclose(0.9 ** np.arange(6) @ (shaped - plain), -2 * potential[0], atol=1e-5)


def test_a_time_limit_keeps_its_discount_and_rewards_can_be_clipped():
    unroll = setup("tests.toy_games:Counter", lstm=4)[2]
    unroll = unroll._replace(steps=unroll.steps._replace(reward=5 * unroll.steps.reward))
    r_t, discount_t = agents.Rewards(discount=0.5, clip=True)(unroll)
    assert r_t[:4, 0].tolist() == [1, 1, 1, 0]
    assert discount_t[:4, 0].tolist() == [0.5, 0.5, 0.5, 0]
    assert unroll.truncated[:4, 0].tolist() == [False, False, True, False]


@given(st.sampled_from([4, 6, 16]), st.integers(1, 6))
def test_replay_holds_the_newest_columns_whole(capacity, additions):
    network, _, template, _ = setup("catch", lstm=4)
    buffer = replay.empty(games.make("catch").spec, network, 8, capacity)
    for index in range(additions):
        fresh = template._replace(value=template.value * 0 + 1 + 4 * index + jnp.arange(4))
        buffer = jax.jit(replay.add)(buffer, fresh)
    batch = jax.jit(replay.mix, static_argnums=3)(buffer, fresh, jax.random.key(additions), 63)
    assert batch.replayed[0].tolist() == [False] * 4 + [True] * 252
    names = np.asarray(batch.value[0], int) - 1
    assert set(names[4:]) == set(range(4 * additions)[-capacity:])
    expected = jax.jit(select)(template, names % 4)._replace(
        value=batch.value, replayed=batch.replayed
    )
    jax.tree.map(np.testing.assert_array_equal, batch, expected)
