"""RoShamBo's features against plain loops, and its matches against OpenSpiel's own loop."""

import functools

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from experiments import evaluate, evaluation
from games.roshambo import patterns
from games.roshambo import players as roshambo_bots
from games.roshambo.game import RoShamBo

LENGTH = 24
after, features = jax.jit(patterns.after), jax.jit(patterns.features)
matches = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=LENGTH)


def seen(throws):
    return functools.reduce(after, np.int32(throws), patterns.empty(LENGTH))


def guesses(state):
    """`[kind, who is guessed, source]`."""
    return np.asarray(state.guesses).argmax(axis=0).reshape(-1, 2, 3)


@given(matches)
def test_the_last_guess_is_what_followed_the_longest_and_nearest_repeat(throws):
    sources = [[a for a, _ in throws], [b for _, b in throws], throws]
    for source, past in enumerate(sources):
        ends = range(len(past) - 1, 0, -1)
        repeats = (e for n in ends for e in ends if n <= e and past[e - n : e] == past[-n:])
        assert tuple(guesses(seen(throws))[-1, :, source]) == throws[next(repeats, -1)]


@given(matches)
def test_the_first_guesses_are_what_most_often_followed_the_context(throws):
    own = [0, 0, 0] + [a for a, _ in throws]  # a match is taken to begin after rocks
    for order in (1, 2, 3):
        same = [t for t in range(len(throws)) if own[t + 3 - order : t + 3] == own[-order:]]
        counts = np.bincount([throws[t][1] for t in same], minlength=3)
        assert guesses(seen(throws))[order - 1, 1, 0] == counts.argmax()


@given(matches)
def test_both_seats_see_the_same_of_the_same_match(throws):
    mirrored = features(seen([pair[::-1] for pair in throws]))
    assert np.asarray(features(seen(throws))) == pytest.approx(np.asarray(mirrored)[::-1], abs=1e-5)


def test_the_features_favour_the_throw_that_beats_a_cycle():
    rng = np.random.default_rng(0)
    state = seen([(rng.integers(3), t % 3) for t in range(23)])
    worth = np.asarray(features(state))[0, :144].reshape(2, 4, 3, 6)
    assert (worth[0].max(axis=-1).argmax(axis=-1) == 0).all()  # rock, since scissors come next


def test_it_keeps_the_contract():
    assert games.check(RoShamBo(throws=5), steps=13) >= 2


@pytest.mark.parametrize("pair", [("copybot", "rockbot"), ("freqbot2", "textbot")])
@pytest.mark.long
def test_bots_without_chance_score_as_in_openspiels_own_loop(pair):
    game = RoShamBo(throws=60)
    bots = [pyspiel.make_roshambo_bot(seat, name, 60) for seat, name in enumerate(pair)]
    expected = pyspiel.evaluate_bots(game.twin.spiel.new_initial_state(), bots, 0)[0]
    found = evaluation.play(game, *(f"roshambo/{name}" for name in pair), episodes=2)
    assert found["min_return"] == found["max_return"] == expected != 0
    own = pyspiel.make_roshambo_bot(0, pair[0], 60)  # as a user's bot, which follows the twin
    assert evaluation.play(game, own, f"roshambo/{pair[1]}", episodes=1)["mean_return"] == expected


def test_a_seed_repeats_the_bots_luck():
    def score(seed):
        sides = "roshambo/randbot", "roshambo/rockbot"
        return evaluation.play(RoShamBo(throws=60), *sides, episodes=2, seed=seed)["mean_return"]

    assert score(0) == score(0) != score(1)


def test_the_groups_split_the_43_bots():
    groups = roshambo_bots.groups()
    held_out, training = groups["roshambo/held_out"], groups["roshambo/training"]
    assert (len(held_out), len(training)) == (10, 33)
    assert sorted(held_out + training) == groups["roshambo/all"]


@pytest.mark.long
def test_the_aggregate_is_the_mean_less_the_worst_loss():
    opponents = ["roshambo/rockbot", "roshambo/copybot", "roshambo/rotatebot"]
    flags = {"game": "roshambo", "agent": "roshambo/rockbot", "episodes": 2}
    summary = evaluate.run(evaluate.Config(**flags, opponents=opponents))
    each = [summary["opponents"][name]["mean_return"] for name in opponents]
    assert each == pytest.approx([0, -1000, 0], abs=1)
    assert summary["worst_opponent"] == "roshambo/copybot"
    assert summary["aggregate"] == pytest.approx(np.mean(each) + each[1])


@pytest.mark.long
def test_the_shipped_agent_beats_a_strong_bot_and_a_weak_one():
    flags = {"agent": "roshambo", "opponents": ["roshambo/marble", "roshambo/greenberg"]}
    marble, greenberg = evaluate.run(evaluate.Config(**flags, episodes=8))["opponents"].values()
    assert marble["mean_return"] > 250
    assert greenberg["mean_return"] > -20


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--game=roshambo", "--opponent=roshambo/greenburg"], "Did you mean roshambo/greenberg"),
        (["--game=roshambo", "--opponent=roshambo/all"], "is a group"),
        (["--game=kuhn_poker", "--opponent=roshambo/rockbot"], "plays --game=roshambo"),
        (["--game=roshambo", "--opponent=random", "--opponents=random"], "takes the place"),
    ],
)
def test_a_mistake_is_explained(fails, flags, message):
    assert message in fails(evaluate, "--agent=random", *flags)
