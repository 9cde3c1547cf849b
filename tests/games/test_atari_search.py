"""The emulator that search saves and restores plays the same games as envpool."""

import contextlib
from pathlib import Path

import envpool
import numpy as np
import pytest
from envpool.atari.registration import atari_rom_path

import games
from games import atari
from games.atari import consoles


def test_every_game_has_its_rom():
    roms = {path.stem for path in Path(atari_rom_path).glob("*.bin")}
    assert {*atari.names().values()} == roms


@pytest.mark.parametrize("name", ["WizardOfWor", "FlagCapture", "TicTacToe3d"])
def test_every_action_can_be_played_and_replayed(name):
    game = games.make(name, observation="ram")
    actions = np.arange(game.spec.actions["action"]).reshape(-1, 1, 1)
    with contextlib.closing(game.savable.open([0])) as pool:
        pool.reset()
        saved = pool.save(0)
        first = [pool.step({"action": action}).observation for action in actions]
        pool.restore(saved)
        again = [pool.step({"action": action}).observation for action in actions]
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[0], first[-1])


@pytest.mark.parametrize(
    ("name", "positions"),
    [
        ("WizardOfWor", [0, 1, 2, 3, 4, 5, 10, 11, 12, 13]),
        ("FlagCapture", list(range(18))),
        ("Pong", [0, 1, 3, 4, 11, 12]),
    ],
)
def test_an_action_is_the_joystick_position_that_ale_py_lists(name, positions):
    with contextlib.closing(consoles.Consoles(name, [0], 0.0)) as console:
        count = envpool.make_spec(f"{name}-v5").action_space.n
        assert console.joysticks(count).tolist() == positions
        with pytest.raises(games.GameError, match=f"Search cannot play {name}"):
            console.joysticks(17)
