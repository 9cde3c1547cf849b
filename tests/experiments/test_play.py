"""The page in a real browser, and its server from a plain client."""

import contextlib
import itertools
import json
import queue
import re
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import websockets
from hypothesis import given
from hypothesis import strategies as st
from websockets.sync.client import connect

import games
from experiments import imitate, n64_setup, play
from experiments.browser import server, visit
from experiments.data.demonstrations import store
from experiments.runs.stopping import Stop
from games.people.pads import Pad
from tests.conftest import needs_n64

pytestmark = pytest.mark.all_cores

HIGH_CARD = {"game": "tests.toy_games:HighCard", "agent": "random", "browser": True}


@pytest.fixture
def serving(monkeypatch):
    """Runs a script beside the test. Gives its link, and the future of its summary."""
    servers, enter = queue.Queue(), server.Server.__enter__
    monkeypatch.setattr(server.Server, "__enter__", lambda x: servers.put(enter(x)) or x)
    monkeypatch.setattr(server, "_open_window", lambda _: None)

    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:

        def serve(script=play, **flags):
            summary = threads.submit(script.run, script.Config(**flags))
            summary.add_done_callback(lambda _: summary.exception() and servers.put(None))
            stack.callback((started := servers.get(timeout=120) or summary.result()).stop)
            return started.link, summary

        yield serve


def socket(link, origin=None):
    return connect(link.replace("http", "ws"), origin=origin or link.rpartition("/")[0], proxy=None)


def heard(connection, wanted):
    """The next frame or message that has this key."""
    while True:
        news = json.loads(connection.recv(60))
        if wanted in (news := news.get("frame", news)):
            return news


def say(connection, kind, **content):
    connection.send(json.dumps({"type": kind} | content))


def recorded(folder):
    return [
        x for path in store.paths(folder) for x in store.read(path, store.describe(folder).spec)
    ]


def frames(page, count):
    start = page.evaluate("frame.turn")
    page.wait_for_function(f"() => frame.turn >= {start + count}")


@pytest.mark.long
def test_connect_four_is_played_to_its_end_after_changing_sides(serving, tab, tmp_path):
    link, summary = serving(
        agent="connect_four", browser=True, episodes=1, workdir=tmp_path, seed=0
    )
    page, clicked = tab(link), []
    page.get_by_text("It is your move.").wait_for()
    page.select_option("#seat", "1")
    page.get_by_text("Your opponent played").wait_for()
    assert page.locator("#board .X").count() == 1
    assert page.locator("#mind progress").count() == 5
    while page.get_by_text(re.compile("It is your move|You lose")).text_content() != "You lose.":
        square = page.locator("#board .legal").first
        clicked.append(int(square.get_attribute("title")) - 1)
        square.click()
    assert summary.result(60)["outcomes"] == [-1]
    (episode,) = recorded(tmp_path)
    assert episode.action["action"][1::2].tolist() == clicked


def test_two_visitors_get_two_games_that_outlast_bad_moves(serving):
    link, summary = serving(**HIGH_CARD, episodes=1, seed=0)
    with socket(link) as first, socket(link) as second:
        turn, other = (heard(each, "questions")["turn"] for each in (first, second))
        for message, wrong in [
            ("too late", {"turn": other, "choices": [0]}),
            ("not legal", {"turn": turn, "choices": [3]}),
            ("not legal", {"turn": turn, "choices": []}),
            ("not understood", {"turn": "now"}),
        ]:
            say(first, "Move", **wrong)
            assert message in heard(first, "message")["message"]
        for step in range(3):
            say(first, "Move", turn=turn + step, choices=[2])
            last = heard(first, "score")
        assert summary.result(60)["scores"] == [last["score"]]
    assert last["score"] >= 0


def test_the_server_answers_only_its_own_page_within_limits():
    with server.Server(visitors=1) as serving:
        link, direct = serving.link, urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert link.startswith("http://127.0.0.1:")
        assert "frame-ancestors 'none'" in direct.open(link).headers["Content-Security-Policy"]
        for wrong in (link.rpartition("/")[0], link[:-1], f"{link}/../page.js"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                direct.open(wrong)
        with pytest.raises(websockets.InvalidStatus, match="403"):
            socket(link, origin="http://elsewhere.invalid")
        with socket(link):
            next(serving.visits())  # the place is taken only after the handshake
            with socket(link) as late, pytest.raises(Exception, match="is taken"):
                late.recv(60)
    hold = json.dumps({"type": "Hold", "buttons": [], "x": 0, "y": 0})
    with server.Server() as serving:
        for flood, cause in ((["x" * 5000], "too big"), ([hold] * 121, "too many")):
            with socket(serving.link) as connection:
                for message in flood:
                    connection.send(message)
                with pytest.raises(websockets.ConnectionClosed, match=cause):
                    connection.recv(60)


@pytest.mark.long
def test_a_hidden_hand_and_the_agents_thoughts_stay_hidden_until_the_end(serving):
    link, _ = serving(agent="leduc_poker", browser=True, seat=1)
    with socket(link) as connection:
        while "The game is over." not in (frame := heard(connection, "status")).values():
            assert (frame["mind"], "picture" in frame) == ([], False)
            assert "[Observer: 1]" in frame["text"]
            for question in frame.get("questions", ()):
                say(
                    connection, "Move", turn=frame["turn"], choices=[question["moves"][0]["number"]]
                )
    assert sum(chance for _, chance in frame["mind"][0]["policy"]["action"]) == pytest.approx(1)


@pytest.mark.long
def test_units_are_selected_and_sent_by_mouse_while_the_game_is_paused(serving, tab):
    page = tab(serving(game="ministar", agent="random", team_size=2, browser=True, seed=0)[0])
    page.get_by_text("The game is paused.").wait_for()
    before, box = page.evaluate("frame.units[0]"), page.locator("#field img").bounding_box()
    for x, y in ((before["x"], before["y"]), (before["x"], 0.1)):
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    assert page.locator("#marks .ring").count() == 1
    assert page.evaluate("frame.units[0]") == before
    page.keyboard.press("p")
    frames(page, 2)
    assert page.evaluate("frame.units[0].y") < before["y"] - 0.03


@pytest.mark.long
def test_units_that_are_ordered_to_attack_beat_units_that_hold_fire():
    game = games.make("ministar_draft", team_size=2)
    pool, commander = games.open_pool(game, 1, 0), game.commander(1)
    step = pool.reset()
    assert commander.marks(pool.position(0)) == []
    step = pool.step({"action": np.zeros((1, 2, 2), np.int32)})
    while not step.last[0]:
        state = pool.position(0)
        commander.order([0, 2, 3], 0, 0, commander.marks(state)[0]["unit"])
        idle = step.legal["action"][0, 0].argmax(axis=-1)
        step = pool.step({"action": np.int32([[idle, commander.action(state, step)]])})
    assert game.scene(pool.position(0)).winner == 1


@pytest.mark.long
@needs_n64
def test_a_person_fights_an_agent_and_can_be_imitated(serving, tab, tmp_path, fails):
    link, summary = serving(
        agent="n64_fighter", workdir=(demos := tmp_path / "demos"), rating=7, seed=0
    )
    (page := tab(link)).get_by_text("The arrows move").wait_for()
    page.keyboard.down("ArrowLeft")
    frames(page, 6)
    page.keyboard.up("ArrowLeft")
    page.keyboard.press("c")
    frames(page, 4)
    page.keyboard.press("Escape")
    assert (summary.result(60)["game"], summary.result()["outcomes"]) == ("n64_fighter_2p", [None])
    (episode,) = recorded(demos)
    assert (episode.terminated, episode.rating) == (False, 7)
    assert [key for key, _ in itertools.groupby(episode.action["horizontal"])][-2:] == [1, 0]
    assert {*episode.action["button"]} == {0, 2}
    own_x, left = episode.observation[:, 10], np.flatnonzero(episode.action["horizontal"] == 1)
    assert own_x[left + 1].min() < own_x[left[0]]  # later, the agent may knock it back
    assert episode.observation[0, -2:].tolist() == [0, 1]

    small = {"width": 8, "batch_size": 1, "held_out": 0, "episodes": 0, "clip_seconds": 0}
    config = imitate.Config(demonstrations=demos, workdir=tmp_path / "a", **small)
    assert imitate.run(config)["steps"]
    assert "cannot be mixed" in fails(play, "--game=ice_hockey", f"--workdir={demos}")
    assert len(recorded(demos)) == 1


@pytest.mark.long
def test_up_on_a_gamepad_is_up_in_ice_hockey_for_the_second_seat(serving, tab, tmp_path):
    """The gamepad is a stand-in for the browser's."""
    pytest.importorskip("multi_agent_ale_py")
    link, summary = serving(agent="ice_hockey", workdir=tmp_path)
    (page := tab(link)).get_by_text("The arrows move").wait_for()
    page.evaluate("navigator.getGamepads = () => [{axes: [0, -1], buttons: [{pressed: true}]}]")
    frames(page, 6)
    page.close()
    summary.result(60)
    # It is stored as that seat's agent sees it: down and fire.
    assert 13 in recorded(tmp_path)[0].action["action"]


@pytest.mark.long
@needs_n64
def test_a_person_makes_a_starting_state(serving, tab, tmp_path, capsys, monkeypatch):
    held, has_run, pad = [], threading.Event(), visit.Visit.pad

    def pausing(self):
        """The game stands still after 18 frames to the right, however slow the browser is."""
        held.append(pad(self))
        if sum(each.x > 0 for each in held) >= 18:
            self.paused = True
            has_run.set()
        return held[-1]

    monkeypatch.setattr(visit.Visit, "pad", pausing)
    game = tmp_path / "mine.toml"
    game.write_text('extends = "n64_fighter_2p"\nstate = "mine.state"\nstart.write.restart = 0')
    link, summary = serving(n64_setup, game=game)
    (page := tab(link)).get_by_text("F5 saves").wait_for()
    page.keyboard.down("ArrowRight")
    assert has_run.wait(60)
    for key in ("F5", "F5", "Escape"):
        page.keyboard.press(key)
    x = summary.result(60)["fields"]["x"][0]
    assert f"x={x:.6g}" in capsys.readouterr().err
    assert (tmp_path / "mine.state.1").exists()
    with contextlib.closing(games.open_pool(games.make(str(game)), 1, 0)) as pool:
        assert pool.reset().observation[0, 0, 12] > 0  # it is still moving to the right


@pytest.mark.long
@needs_n64
def test_fields_are_printed_without_a_window_and_a_bad_one_is_marked(tmp_path, capsys):
    (game := tmp_path / "a.toml").write_text(
        'extends = "n64_fighter"\nfields.x.at = "[0x800A0008]"'
    )
    summary = n64_setup.run(n64_setup.Config(game=game, window=False, seconds=2))
    assert (summary["fields"]["x"], summary["fields"]["stocks"]) == ([None, None], [3, 3])
    assert capsys.readouterr().err.count(" x=? ") == 4


def test_each_position_of_the_joystick_is_the_action_of_that_name():
    names = ["NOOP", "FIRE", "UP", "RIGHT", "LEFT", "DOWN"]
    names += ["UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT"]
    names += [f"{name}FIRE" for name in names[2:]]
    for index, name in enumerate(names):
        x, y = (70 * ((a in name) - (b in name)) for a, b in (("RIGHT", "LEFT"), ("UP", "DOWN")))
        pad = Pad(frozenset("A" * ("FIRE" in name)), x + 9, y - 9)
        assert games.make("ice_hockey").action_for(pad, 0) == {"action": index}


@given(st.lists(st.floats(0, 0.5), min_size=1, max_size=8))
def test_a_step_takes_its_period_or_its_work_and_lost_time_is_not_made_up(work):
    clock, page = [100.0], visit.Visit(None, Stop())

    def wait(timeout):
        clock[0] += timeout
        raise queue.Empty

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(visit, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
        page._inbox.get = wait
        for seconds in (0, *work):
            clock[0] += seconds
            assert not [*page.messages(4)]
    assert clock[0] == pytest.approx(100 + sum(max(seconds, 0.25) for seconds in work))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Name an --agent"),
        (["--game=Pendulum-v1"], "continuous actions"),
        (["--game=catch", "--share"], "needs --browser"),
        (["--game=ice_hockey", "--agent=ice_hockey"], "1 seat"),
    ],
)
def test_a_mistake_is_explained(fails, flags, message):
    assert message in fails(play, *flags)
