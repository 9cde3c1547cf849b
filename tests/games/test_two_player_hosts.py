"""PettingZoo's environments, and Ice Hockey for two on the real emulator."""

import contextlib
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from experiments import evaluate
from games.adapters import pgx_games
from games.ice_hockey import features, ram, two_players
from tests.conftest import cut_atari_short

pytestmark = [pytest.mark.long, pytest.mark.all_cores]


def test_agents_with_different_spaces_and_lifetimes_become_two_seats():
    game = games.make("tests.toy_games:Tug")
    assert game.spec.actions == {"action": 4}
    with contextlib.closing(games.open_pool(game, 1, 0)) as pool:
        steps = [pool.reset()] + [pool.step({"action": np.array([[3, 2]])}) for _ in range(4)]
    assert steps[0].legal["action"][0].tolist() == [[1, 1, 0, 1], [1, 1, 1, 0]]
    assert steps[1].observation["view_1"][0].tolist() == [[0, 0], [1, 1]]
    assert steps[2].legal["action"][0, 1].tolist() == [1, 0, 0, 0]
    assert [step.reward[0].tolist() for step in steps[1:4]] == [[1, -1], [1, -1], [0, 0]]
    assert [bool(step.terminated[0]) for step in steps] == [False, False, False, True, False]


def test_pettingzoos_own_rock_paper_scissors_pays_the_winner():
    with contextlib.closing(games.open_pool(games.make("pettingzoo/classic/rps_v2"), 1, 0)) as pool:
        pool.reset()
        assert pool.step({"action": np.array([[0, 1]])}).reward.tolist() == [[-1, 1]]


@pytest.mark.parametrize("name", ["pettingzoo/classic/nothing_v0", "pettingzoo/../os"])
def test_a_wrong_pettingzoo_name_is_explained(name):
    with pytest.raises(games.GameError, match=r"has no environment|not of the form"):
        games.make(name)


@pytest.mark.parametrize(
    ("module", "name", "extra"),
    [("pgx", "hex", "pgx"), ("multi_agent_ale_py", "ice_hockey_2p", "two-player-atari")],
)
def test_a_missing_library_names_its_extra(monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(pgx_games, "make", pgx_games.make.__wrapped__)  # without its cache
    with pytest.raises(games.GameError, match=f"--extra {extra}"):
        games.make(name)


@given(st.binary(min_size=128, max_size=128))
def test_mirroring_twice_changes_nothing(content):
    state = np.frombuffer(content, np.uint8)[None].copy()
    state[:, ram.CONTROLLED] &= 3
    np.testing.assert_array_equal(ram.mirrored(ram.mirrored(state)), state)
    assert ram.possession(ram.mirrored(state)) == -ram.possession(state)


def test_each_seat_moves_its_own_skater_up_its_own_screen():
    """Only one joystick is pushed in each of four games: up or down, in either seat."""
    up, down = 2, 5
    pool = two_players.TwoPlayerIceHockey().open([0] * 5)
    with contextlib.closing(pool):
        pool.reset()
        for _ in range(20):
            pool.step({"action": np.zeros((5, 2), int)})
        for _ in range(3):
            pool.step({"action": np.array([[0, 0], [up, 0], [down, 0], [0, up], [0, down]])})
        state = np.stack([ale.getRAM() for ale in pool._consoles._ales])
    for view, games_ in ((state, [1, 2]), (ram.mirrored(state), [3, 4])):
        heights = ram.positions(view)[:, [0, 2], 1].sum(axis=1)
        assert np.sign(heights[games_] - heights[0]).tolist() == [1, -1]
    assert features.potential(state).shape == (5,)


@pytest.mark.parametrize("opponent", ["random", "scripted"])
def test_the_single_player_agent_wins_in_both_seats_and_against_the_cartridge(
    opponent, monkeypatch
):
    cut_atari_short(monkeypatch, 1100)  # the cartridge's player is far behind by then
    agents = ["ice_hockey", opponent]
    summary = evaluate.run(evaluate.Config(agents=agents, game="ice_hockey_2p", episodes=2))
    assert summary["win_rates"][0] == [0.5, 1]
    assert summary["mean_returns"][0][1] > 10
