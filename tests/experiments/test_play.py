"""A real window on a virtual screen, with injected keys."""

import ctypes
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import games
from experiments import imitate, n64_setup, play
from experiments.data.demonstrations import store
from experiments.evaluation import window
from games.people.pads import Pad
from tests.conftest import needs_n64

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

pygame = pytest.importorskip("pygame")


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")) and not os.environ.get("CI"):
        pytest.skip("xvfb and xdotool are not installed")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def typist(display, monkeypatch):
    """Takes `{step: xdotool's command}`, and returns the pictures that were on the screen."""
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
    show = window.Window.show

    def follow(script):
        steps, seen = itertools.count(), []

        def show_and_type(self, picture):
            show(self, picture)
            if (step := next(steps)) in script:
                target = str(pygame.display.get_wm_info()["window"])
                command = ["xdotool", "windowfocus", "--sync", target, *script[step].split()]
                subprocess.run(command, check=True)
                seen.append(pygame.surfarray.array3d(pygame.display.get_surface()))
            assert step < 500, "the keys never came"

        monkeypatch.setattr(window.Window, "show", show_and_type)
        return seen

    return follow


def recorded(folder):
    return [store.read(path, store.describe(folder).spec) for path in store.paths(folder)]


@needs_n64
def test_a_person_fights_an_agent_and_can_be_imitated(typist, tmp_path, fails):
    demos = tmp_path / "demos"
    for sitting in range(2):
        script = {2: "keydown Left", 8: "keyup Left key c", 12: "key Escape"}
        screens = typist(script)
        summary = play.run(play.Config(agent="n64_fighter", workdir=demos, rating=7, seed=sitting))
        assert (summary["game"], summary["outcomes"]) == ("n64_fighter_2p", [None])
    assert (screens[0] != screens[1]).any()
    _, episode = recorded(demos)
    assert (episode.terminated, episode.rating) == (False, 7)
    assert [key for key, _ in itertools.groupby(episode.action["horizontal"])] == [0, 1, 0]
    assert {*episode.action["button"]} == {0, 2}
    own_x, seat = episode.observation[:, 10], episode.observation[0, -2:]
    assert (own_x[8] < own_x[0], seat.tolist()) == (True, [0, 1])

    small = {"width": 8, "batch_size": 2, "held_out": 0, "episodes": 0, "clip_seconds": 0}
    assert imitate.run(imitate.Config(demonstrations=demos, workdir=tmp_path / "a", **small))[
        "steps"
    ]
    assert "cannot be mixed" in fails(play, "--game=ice_hockey", f"--workdir={demos}")
    assert len(recorded(demos)) == 2


def test_up_is_up_in_ice_hockey_for_the_second_seat(typist, tmp_path):
    pytest.importorskip("multi_agent_ale_py")
    typist({2: "keydown Up keydown space", 6: "keyup Up keyup space key Escape"})
    play.run(play.Config(agent="ice_hockey", workdir=tmp_path))
    # It is stored as that seat's agent sees it: down and fire.
    assert 13 in recorded(tmp_path)[0].action["action"]


def test_each_position_of_the_joystick_is_the_action_of_that_name():
    names = ["NOOP", "FIRE", "UP", "RIGHT", "LEFT", "DOWN"]
    names += ["UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT"]
    names += [f"{name}FIRE" for name in names[2:]]
    for index, name in enumerate(names):
        x, y = (70 * ((a in name) - (b in name)) for a, b in (("RIGHT", "LEFT"), ("UP", "DOWN")))
        pad = Pad(frozenset("A" * ("FIRE" in name)), x + 9, y - 9)
        assert games.make("ice_hockey").action_for(pad, 0) == {"action": index}


@needs_n64
def test_a_person_makes_a_starting_state(typist, tmp_path, capsys):
    game = tmp_path / "mine.toml"
    game.write_text('extends = "n64_fighter_2p"\nstate = "mine.state"\nstart.write.restart = 0')
    typist({2: "keydown Right", 20: "keyup Right key F5", 24: "key F5", 28: "key Escape"})
    x = n64_setup.run(n64_setup.Config(game=game))["fields"]["x"][0]
    assert f"x={x:.6g}" in capsys.readouterr().err
    assert (tmp_path / "mine.state.1").exists()
    pool = games.open_pool(games.make(str(game)), 1, 0)
    start = pool.reset().observation[0, 0]
    pool.close()
    assert start[12] > 0  # it is still drifting to the right


@needs_n64
def test_fields_are_printed_without_a_window_and_a_bad_one_is_marked(tmp_path, capsys):
    (game := tmp_path / "a.toml").write_text(
        'extends = "n64_fighter"\nfields.x.at = "[0x800A0008]"'
    )
    summary = n64_setup.run(n64_setup.Config(game=game, window=False, seconds=2))
    assert (summary["fields"]["x"], summary["fields"]["stocks"]) == ([None, None], [3, 3])
    assert capsys.readouterr().err.count(" x=? ") == 4


@pytest.mark.parametrize("window_in_this_process", range(3))
def test_a_gamepad_gives_the_stick_and_buttons(monkeypatch, window_in_this_process):
    """It is one of SDL's virtual gamepads."""
    bundled = list(Path(pygame.__file__).parents[1].glob("pygame_ce.libs/libSDL2-2*"))
    if not bundled:
        pytest.skip("this pygame has no SDL of its own")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1")
    sdl = ctypes.CDLL(bundled[0])
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
    with window.Window("test", 60) as screen:
        assert screen.read() == Pad()
        gamepad = ctypes.c_void_p(sdl.SDL_JoystickOpen(sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)))
        screen.read()
        for axis, value in enumerate([16384, -32767, 0, 0, -32768, 32767]):
            sdl.SDL_JoystickSetVirtualAxis(gamepad, axis, value)
        sdl.SDL_JoystickSetVirtualButton(gamepad, 0, 1)
        assert screen.read() == Pad(frozenset("AZ"), 40, 80)


def test_the_window_keeps_the_games_pace(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    clock = [100.0]
    with window.Window("test", 10) as screen:
        monkeypatch.setattr(window.time, "monotonic", lambda: clock[-1])
        monkeypatch.setattr(window.time, "sleep", lambda wait: clock.append(clock[-1] + wait))
        for work in (0, 0.03, 0.08, 0.5, 0.01):
            clock[-1] += work
            screen.show(np.zeros((2, 2, 3), np.uint8))
    assert clock[-1] == pytest.approx(100.8)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Name an --agent"),
        (["--game=catch"], "has no controls"),
        (["--game=ice_hockey", "--agent=ice_hockey"], "1 seat"),
        (["--game=ice_hockey"], "no display"),
    ],
)
def test_a_mistake_is_explained(fails, monkeypatch, flags, message):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    assert message in fails(play, *flags)
