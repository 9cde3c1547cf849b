import jax.numpy as jnp
import numpy as np
import pytest

import games
from games import wrappers
from games.catch.game import Catch


def act(pool, action, frames):
    choices = {"action": np.array(action), "step_multiplier": np.array(frames) - 1}
    return pool.step({head: choice[:, None] for head, choice in choices.items()})


@pytest.mark.parametrize("name", ["catch", "CartPole-v1", "obtain_diamond"])
def test_a_wrapped_game_keeps_the_contract(name):
    assert games.check(wrappers.wrap(games.make(name), 30, True), steps=50) >= 2


def test_each_game_repeats_as_often_as_it_is_told_and_stops_at_its_end():
    pool = games.open_pool(wrappers.wrap(games.make("tests.toy_games:Counter"), 5), 3, 0)
    pool.reset()
    step = act(pool, [0, 0, 0], [1, 2, 5])
    assert step.observation[:, 0, 1].tolist() == step.reward[:, 0].tolist() == [1, 2, 3]
    assert (step.truncated.tolist(), pool.repeats) == ([False, False, True], 3)
    step = act(pool, [0, 0, 0], [1, 5, 5])
    assert step.observation[:, 0, 1].tolist() == [2, 3, 0]
    assert (step.valid.tolist(), pool.repeats) == ([True, True, False], 3)


def test_a_repeat_stops_when_it_becomes_illegal():
    class Walled(Catch):
        def step(self, state, action, key):
            state, step = super().step(state, action, key)
            legal = jnp.array([[state.paddle > 0, True, True]])
            return state, step._replace(legal={"action": legal})

    pool = games.open_pool(wrappers.wrap(Walled(), 5), 2, 0)
    pool.reset()
    act(pool, [0, 1], [5, 4])
    ball_rows = act(pool, [1, 1], [1, 1]).observation[:, 0, :-1].sum(axis=-1).argmax(axis=-1)
    assert ball_rows.tolist() == [3, 5]


def test_the_previous_action_is_blank_at_a_start():
    game = wrappers.wrap(games.make("tests.toy_games:Counter"), 3, True)
    assert wrappers.added(game.spec, games.make("tests.toy_games:Counter").spec) == (3, True)
    pool = games.open_pool(game, 1, 0)
    steps = [pool.reset(), act(pool, [1], [2]), act(pool, [0], [2]), act(pool, [1], [2])]
    seen = [step.observation["previous_action"][0, 0].tolist() for step in steps]
    assert seen == [[0, 0], [0, 1], [1, 0], [0, 0]]


def test_a_game_for_two_is_refused():
    with pytest.raises(games.GameError, match="one player"):
        wrappers.wrap(games.make("tests.toy_games:HighCard"), 2)


@pytest.mark.parametrize("observation", ["features", "detector"])
def test_a_saved_atari_state_replays_in_every_game(observation):
    pool = games.open_pool(games.make("ice_hockey", observation=observation).savable, 2, 0)
    actions = np.random.default_rng(0).integers(18, size=(40, 2, 1))
    pool.reset()
    for action in actions[:20]:
        pool.step({"action": action})
    saved = pool.save(1)
    first = [pool.step({"action": action}).observation for action in actions[20:]]
    pool.restore(saved)
    again = [pool.step({"action": action[[1, 1]]}).observation for action in actions[20:]]
    assert not np.array_equal(*first[-1])
    np.testing.assert_array_equal(again, np.array(first)[:, [1, 1]])
