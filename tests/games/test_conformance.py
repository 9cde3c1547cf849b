import dataclasses

import jax.numpy as jnp
import pytest

import games
from games.catch.game import Catch

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

SHORT_GAMES = [
    "catch",
    "CartPole-v1",
    "Pendulum-v1",
    "Blackjack-v1",
    "FrozenLake-v1",
    "tests.toy_games:Recall",
    "tests.toy_games:Lock",
    "tests.toy_games:HighCard",
    "tests.toy_games:Counter",
    "tests.toy_games:Tug",
    "pettingzoo/classic/rps_v2",
    "phantom_ttt",
    "kuhn_poker",
    "leduc_holdem",
    "connect_four",
    "ministar_protoss",
]


@pytest.mark.parametrize("name", SHORT_GAMES)
def test_games_keep_the_contract(name):
    assert games.check(games.make(name), steps=210) >= 2


@pytest.mark.parametrize(
    ("name", "observation"),
    [("ice_hockey", kind) for kind in ("features", "detector", "pixels", "ram")]
    + [("Pong-v5", "ram"), ("breakout", "")],
)
def test_atari_keeps_the_contract_at_time_limits(name, observation):
    game = games.make(name, observation=observation, sticky_actions=0.25)
    assert games.check(dataclasses.replace(game, max_steps=20), steps=45) == 4


def test_ice_hockey_for_two_keeps_the_contract_through_a_whole_game():
    assert games.check(games.make("ice_hockey_2p", sticky_actions=0.25), steps=3600) == 2


def test_atari_keeps_the_contract_at_game_over():
    assert games.check(games.make("breakout", observation="ram"), steps=400) >= 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": jnp.float32(0)}, r"reward should be float32\[2, 1\] but is float32\[2\]"),
        ({"observation": jnp.zeros((1, 7, 5), jnp.int32)}, "observation should be"),
        ({"valid": jnp.array(True)}, "valid must be false"),
        ({"reward": jnp.ones(1)}, "has no reward"),
        ({"terminated": jnp.array(True)}, "cannot end"),
        ({"potential": jnp.full(1, jnp.nan)}, "finite"),
        ({"legal": {"action": jnp.zeros((1, 3), bool)}}, "legal action"),
    ],
)
def test_the_check_names_a_breach(change, message):
    class Broken(Catch):
        def init(self, key):
            state, step = super().init(key)
            return state, step._replace(**change)

    with pytest.raises(games.GameError, match=message):
        games.check(Broken())


def test_the_check_notices_an_ignored_seed():
    class Unseeded:
        spec = games.make("CartPole-v1").spec

        def open(self, seeds):
            return games.make("CartPole-v1").open([None] * len(seeds))

    with pytest.raises(games.GameError, match="equal seeds"):
        games.check(Unseeded())
