"""gymnax's environments, held to their own `step`."""

import gymnax
import jax
import numpy as np
import pytest
from gymnax.wrappers import FlattenObservationWrapper

import games
from experiments import evaluate, reinforce

KEY = jax.random.key(0)


def short_pendulum():
    env, params = gymnax.make("Pendulum-v1")
    return env, params.replace(max_steps_in_episode=3)


def wrapped():
    return FlattenObservationWrapper(gymnax.make("CartPole-v1")[0])


def episode(game, choice):
    action = {head: np.full_like(x, choice) for head, x in game.spec.blank_action(1).items()}
    state, step = game.init(KEY)
    steps, advance = [step], jax.jit(game.step)
    while not step.last:
        state, step = advance(state, action, KEY)
        steps.append(step)
    return steps


@pytest.mark.parametrize(("bins", "choice", "torque"), [(11, 0, -2.0), (11, 5, 0.0), (0, 0.7, 0.7)])
def test_parameters_hold_and_a_time_limit_shows_the_last_observation(bins, choice, torque):
    steps = episode(games.make(f"{__name__}:short_pendulum", bins=bins), choice)
    env, params = short_pendulum()
    assert (len(steps), steps[-1].truncated, steps[-1].terminated) == (4, True, False)
    _, state = env.reset(KEY, params)
    for step in steps[1:]:
        seen, state, reward, *_ = env.step(KEY, state, torque, env.default_params)
        np.testing.assert_allclose(step.observation[0], seen, atol=1e-5)
        assert step.reward[0] == pytest.approx(float(reward), rel=1e-5)


@pytest.mark.parametrize(("limit", "steps", "ends"), [(2, 2, False), (4, 4, True), (9, 4, True)])
def test_an_end_of_the_game_is_a_termination_also_at_the_time_limit(limit, steps, ends):
    played = episode(games.make(f"gymnax/Catch-bsuite(rows=5, max_steps_in_episode={limit})"), 1)
    assert (len(played) - 1, played[-1].terminated, played[-1].truncated) == (steps, ends, not ends)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gymnax/Cartpole-v1", "Did you mean gymnax/CartPole-v1"),
        ("gymnax/CartPole-v1(gravty=1)", "Its parameters are .* gravity, "),
        ("gymnax/SimpleBandit-bsuite", "gymnax cannot trace it"),  # a fault of gymnax 0.0.9
        ("gymnax/CartPole-v1(1)", "need names"),
        (f"{__name__}:wrapped", "Return the environment without it"),
    ],
)
def test_a_mistake_is_explained(name, message):
    with pytest.raises(games.GameError, match=message):
        games.make(name)


@pytest.mark.long
def test_the_defaults_learn_and_the_agent_remembers_its_game(tmp_path, no_reports):
    name = "gymnax/CartPole-v1(max_steps_in_episode=100)"
    reinforce.run(reinforce.Config(game=name, total_steps=40_000, workdir=tmp_path, clip_seconds=0))
    assert 70 < evaluate.run(evaluate.Config(agent=tmp_path, episodes=16))["mean_return"] <= 100
