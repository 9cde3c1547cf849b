"""Each objective and switch, through the whole learner step."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
from agents.learner import minibatches
from tests.agents.unrolls import setup

POLICY_ONLY = {"value_weight": 0.0, "entropy_weight": 0.0}
OBJECTIVES = [
    agents.ActorCritic(rewards=agents.Rewards(shaping=1.0)),
    agents.PPO(),
    agents.Impala(upgo_weight=1.0, policy_cloning_weight=1.0, value_cloning_weight=1.0),
    agents.QLearning(),
]


def updater(objective, network, params):
    """The change of the parameters under plain gradient descent, as one vector."""
    learner = agents.Learner(network=network, objective=objective, optimiser=optax.sgd(1.0))

    def update(unroll):
        state, _ = learner.step(learner.init(params), unroll, 1.0)
        change = jax.tree.leaves(jax.tree.map(jnp.subtract, state.params, params))
        return np.concatenate([np.ravel(leaf) for leaf in change])

    return update


def with_steps(unroll, **fields):
    return unroll._replace(steps=unroll.steps._replace(**fields))


@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda o: type(o).__name__)
def test_what_follows_a_termination_changes_nothing_before_it(objective):
    network, params, unroll, _ = setup("catch", length=6)
    unroll, ended = unroll._replace(replayed=~unroll.replayed), unroll.steps.terminated
    assert ended[-1].all()
    assert unroll.mask.all()
    other = jax.tree.map(lambda x: x.at[-1].set(1), unroll.steps.observation)
    spoilt = with_steps(unroll, observation=other)._replace(value=unroll.value + 9 * ended)
    update = updater(objective, network, params)
    np.testing.assert_array_equal(update(spoilt), update(unroll))


@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda o: type(o).__name__)
def test_the_restart_after_a_time_limit_changes_nothing(objective):
    network, params, _, unroll = setup("tests.toy_games:Counter", lstm=4)
    unroll = unroll._replace(replayed=~unroll.replayed)
    update, restart = updater(objective, network, params), ~unroll.mask
    assert restart.any()

    def spoil(rows):
        return with_steps(unroll, reward=unroll.steps.reward.at[1:].add(50 * rows))._replace(
            action={
                "action": jnp.where(
                    rows, (unroll.action["action"] + 1) % 2, unroll.action["action"]
                )
            },
            logits={"action": unroll.logits["action"].at[..., 0].add(3 * rows)},
        )

    np.testing.assert_array_equal(update(spoil(restart)), update(unroll))
    last_row = jnp.zeros_like(restart).at[unroll.mask[:, 0].nonzero()[0][-1]].set(True)
    assert not np.allclose(update(spoil(last_row)), update(unroll))


@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda o: type(o).__name__)
def test_a_time_limit_bootstraps_and_a_termination_does_not(objective):
    network, params, unroll, _ = setup("tests.toy_games:Counter")
    update, ends = updater(objective, network, params), unroll.steps.truncated
    terminated = with_steps(unroll, terminated=ends, truncated=ends & False)

    def other_ending(unroll):
        observation = unroll.steps.observation + ends[..., None]
        return with_steps(unroll, observation=observation)._replace(value=unroll.value + ends)

    assert not np.allclose(update(other_ending(unroll)), update(unroll))
    np.testing.assert_array_equal(update(other_ending(terminated)), update(terminated))


def test_clipped_advantages_give_no_policy_gradient_when_all_are_negative():
    network, params, unroll, _ = setup("catch")
    bad, good = (with_steps(unroll, reward=unroll.steps.reward + r) for r in (-100, 100))
    plain = updater(agents.Impala(**POLICY_ONLY), network, params)
    clipped = updater(agents.Impala(**POLICY_ONLY, clip_advantages=True), network, params)
    assert plain(bad).any()
    assert not clipped(bad).any()
    np.testing.assert_allclose(clipped(good), plain(good), rtol=1e-4, atol=1e-4)


def test_on_policy_impala_is_actor_critic_and_upgo_adds_to_it():
    network, params, unroll, _ = setup("catch")
    objectives = (agents.ActorCritic(), agents.Impala(), agents.Impala(upgo_weight=1.0))
    a2c, impala, upgo = (updater(objective, network, params)(unroll) for objective in objectives)
    np.testing.assert_allclose(impala, a2c, atol=1e-4)
    assert np.abs(upgo - impala).max() > 1e-2


@pytest.mark.parametrize("term", ["policy_cloning", "value_cloning"])
def test_clear_pulls_replayed_columns_towards_what_was_stored(term):
    network, params, unroll, _ = setup("catch")
    stale = unroll._replace(value=unroll.value + 1, logits={"action": -unroll.logits["action"]})
    objective = agents.Impala(**{f"{term}_weight": 100.0})
    learner = agents.Learner(network=network, objective=objective, optimiser=optax.adam(1.0))
    state = learner.init(params)
    assert learner.step(state, stale, 0.0)[1][f"{term}_loss"] == 0
    gaps = []
    for _ in range(30):
        state, metrics = learner.step(state, stale._replace(replayed=~stale.replayed), 0.01)
        gaps.append(metrics[f"{term}_loss"])
    assert gaps[-1] < gaps[0] / 2


def test_the_reference_network_is_refreshed_on_its_period():
    network, params, unroll, _ = setup("catch")
    learner = agents.Learner(
        network=network,
        objective=agents.TargetNetwork(objective=agents.QLearning(), period=3),
        optimiser=optax.sgd(1.0),
    )
    states = [learner.init(params)]
    for _ in range(4):
        states.append(learner.step(states[-1], unroll, 0.1)[0])
    for now, copied in enumerate([0, 0, 0, 3, 3]):
        jax.tree.map(np.testing.assert_array_equal, states[now].reference, states[copied].params)
    live = states[2]._replace(reference=states[2].params)
    assert (
        learner.step(live, unroll, 0.1)[1]["loss"]
        != learner.step(states[2], unroll, 0.1)[1]["loss"]
    )


def test_each_epoch_visits_every_column_once():
    network, params, unroll, _ = setup("catch")

    def objective(output, unroll, reference):
        return output.value.sum(), {"code": unroll.value[0].sum()}

    learner = agents.Learner(network=network, objective=objective, optimiser=optax.sgd(1.0))
    unroll = unroll._replace(value=unroll.value * 0 + 10 ** jnp.arange(4))
    key = jax.random.key(0)
    state, metrics = learner.learn(
        learner.init(params), unroll, minibatches(key, np.ones(4, bool), 2, 3), 0.0
    )
    assert state.updates == 6
    assert metrics["code"] * 6 == 3333


@given(st.lists(st.booleans(), min_size=9, max_size=9).filter(any), st.integers(0, 99))
def test_minibatches_hold_the_chosen_columns_once_in_each_epoch(chosen, seed):
    order = np.ravel(minibatches(jax.random.key(seed), np.array(chosen), 4, 2))
    count, expected = sum(chosen), np.flatnonzero(chosen).tolist()
    assert sorted(order[:count]) == sorted(order[count : 2 * count]) == expected
    assert {*order} == {*expected}


def test_a_bonus_needs_no_entropy_from_a_plain_objective():
    network, params, unroll, _ = setup("catch")

    def objective(output, unroll, reference):
        return 0.0, {}

    learner = agents.Learner(network=network, objective=objective, optimiser=optax.sgd(1.0))
    metrics = learner.step(learner.init(params), unroll, 0.0, 2.0)[1]
    entropy = agents.PPO()(agents.forward(network, params, unroll)[0], unroll, None)[1]["entropy"]
    assert metrics["loss"] == pytest.approx(-2 * entropy)


def test_imitation_raises_the_labels_and_ignores_what_has_none():
    network, params, unroll, _ = setup("catch")
    update, labels = updater(agents.Imitation(), network, params), unroll.action["action"]
    assert not update(unroll._replace(action={"action": labels * 0 - 1})).any()
    restarts = unroll._replace(action={"action": jnp.where(unroll.mask, labels, 2 - labels)})
    np.testing.assert_array_equal(update(restarts), update(unroll))

    learner = agents.Learner(
        network=network, objective=agents.Imitation(), optimiser=optax.sgd(1.0)
    )
    state, first = learner.step(learner.init(params), unroll, 0.0)
    right = unroll.logits["action"].argmax(axis=-1) == labels
    assert first["accuracy_action"] == pytest.approx(right[unroll.mask].mean())
    assert (
        learner.step(learner.step(state, unroll, 1e-3)[0], unroll, 0.0)[1]["loss"] < first["loss"]
    )


def test_scaled_rewards_are_learnt_as_smaller_ones():
    network, params, unroll, _ = setup("catch")
    scaled = updater(agents.Impala(rewards=agents.Rewards(scale=0.25)), network, params)
    smaller = with_steps(unroll, reward=unroll.steps.reward / 4)
    np.testing.assert_allclose(scaled(unroll), updater(agents.Impala(), network, params)(smaller))


def test_ppo_learns_the_same_without_the_last_step_and_a_subclass_still_gets_it():
    class Bootstrapping(agents.PPO):
        def __call__(self, output, unroll, reference):
            return super().__call__(output, unroll, reference)[0], {"last": output.value[-1].sum()}

    network, params, _, unroll = setup("catch", lstm=4)
    short, whole = (updater(kind(), network, params) for kind in (agents.PPO, Bootstrapping))
    np.testing.assert_allclose(short(unroll), whole(unroll), atol=1e-5)
    learner = agents.Learner(network=network, objective=Bootstrapping(), optimiser=optax.sgd(1.0))
    last = learner.step(learner.init(params), unroll, 1.0)[1]["last"]
    assert last == pytest.approx(float(unroll.value[-1].sum()), rel=1e-4)


@pytest.mark.parametrize("count", [None, 1, 2])
def test_the_compiled_loop_takes_the_steps_of_a_plain_one(count):
    network, params, unroll, _ = setup("catch")
    learner = agents.Learner(network=network, objective=agents.PPO(), optimiser=optax.sgd(0.1))
    batches, state, losses = np.array([[0, 1], [2, 3], [3, 0]]), learner.init(params), []
    looped, metrics = learner.learn(state, unroll, batches, 0.5, None, count)
    for columns in batches[:count]:
        state, each = learner.step(state, unroll, 0.5, columns=columns)
        losses.append(each["loss"])
    assert looped.updates == len(losses)
    assert metrics["loss"] == pytest.approx(np.mean(losses), rel=1e-4)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), looped, state)
