"""MicroRTS through our pool, with the engine's own rules and its vector client as the oracles."""

import contextlib
import ctypes
import dataclasses
import functools
import hashlib
import io
import signal
import subprocess
import sys
import tarfile
import threading

import numpy as np
import pytest

import games
from experiments import evaluation
from experiments.benchmarks import microrts_speed
from experiments.runs import agent_files
from games import GameError, conformance
from games.microrts import archive, snapshot
from games.microrts.bots import Bot
from games.microrts.match import Match
from games.microrts.rules import Do, Kind, Order
from games.microrts.view import Frame
from games.strategy import orders

pytestmark = [pytest.mark.long, pytest.mark.all_cores]

make = functools.cache(games.make)


def opened(game):
    return contextlib.closing(games.open_pool(game, 2, 0))


def played(pool, steps):
    step, rng = pool.reset(), np.random.default_rng(0)
    for _ in range(steps):
        yield step
        step = pool.step(conformance.random_action(step, rng))


def waits(step):
    return {head: np.zeros(step.reward.shape, np.int32) for head in step.legal}


def units_of(game, state):
    return snapshot.read(game.engine.json(state)).units


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("microrts", {"map": "melee4x4light2"}, 400),
        ("microrts/WorkerRush", {"fog": True}, 120),
    ],
)
def test_it_keeps_the_contract(name, options, steps):
    assert games.check(make(name, **options), steps=steps) >= 2


@pytest.mark.parametrize("name", ["basesWorkersBarracks8x8", "melee14x12Mixed18"])
def test_the_legal_orders_are_those_that_the_engine_allows(name):
    game, kinds = make("microrts", map=name), set()
    with opened(game) as pool:
        for step in played(pool, 600):
            match = pool.position(0)
            for seat, side in enumerate(match.sides):
                if match._held[seat]:
                    continue  # the tick takes several steps, and the engine has no orders yet
                for head, unit in zip(sorted(step.legal), side.asked, strict=False):
                    in_java = match.state.getUnit(unit.id)
                    allowed = {
                        game.engine.json(action)
                        for action in in_java.getUnitActions(match.state)
                        if action.getType() and match.state.isUnitActionAllowed(in_java, action)
                    }
                    ours = [
                        game.orders[match.path][seat][i]
                        for i in np.flatnonzero(step.legal[head][0, seat])
                    ]
                    offered = (game.engine.unit_action(each, unit.x, unit.y) for each in ours[1:])
                    assert {*map(game.engine.json, offered)} == allowed
                    kinds |= {order.do for order in ours}
    assert kinds >= ({Do.ATTACK} if "melee" in name else {*Do} - {Do.ATTACK})


def test_the_engines_vector_client_plays_the_same_games():
    recording = microrts_speed.record(80, seed=0, count=2)
    theirs = {}
    for tick, client in enumerate(microrts_speed.client_ticks(recording)):
        for index, match in enumerate(recording.ends):
            if tick == match.tick:
                theirs[index] = units_of(recording.game, client.selfPlayClients[index].gs)
    for index, match in enumerate(recording.ends):
        ours = units_of(recording.game, match.state)
        assert len(ours) > 8
        assert [unit[1:7] for unit in ours] == [unit[1:7] for unit in theirs[index]]


def test_a_retired_game_stands_still_and_the_other_plays_on():
    with opened(make("microrts")) as pool:
        pool.reset()
        pool.retire(np.array([True, False]))
        assert len([*played(pool, 3)]) == 3
        assert pool.position(0).state.getTime() == 0 < pool.position(1).state.getTime()


def test_both_seats_see_the_same_start():
    with opened(make("microrts")) as pool:
        step = pool.reset()
    np.testing.assert_array_equal(*step.observation["map"][0])
    first, second = (
        {legal.tobytes() for legal in (each[0, seat] for each in step.legal.values())}
        for seat in (0, 1)
    )
    assert first == second


def test_an_order_that_conflicts_with_an_earlier_one_becomes_a_wait():
    game = make("microrts")
    with opened(game) as pool:
        step = pool.reset()
        action, match = waits(step), pool.position(0)
        for head, unit in zip(sorted(action), match.sides[0].asked, strict=False):
            made = Kind.WORKER if unit.kind == Kind.BASE else Kind.BARRACKS  # 1 + 5 of 5 resources
            legal = np.flatnonzero(step.legal[head][0, 0])
            action[head][0, 0] = next(
                i for i in legal if game.orders[match.path][0][i].made == made
            )
        own = [
            {name: x[:1, 0] for name, x in each.items()}
            for each in (step.observation["masks"], step.legal, action)
        ]
        pool.step(action)
    assert [flag.item() for flag in orders.used(*own).values()] == [True, False, False, False]
    assert sum(unit.do == Do.PRODUCE for unit in units_of(game, match.state)) == 1


def test_fog_hides_the_opponent_and_its_resources():
    with opened(make("microrts/WorkerRush", fog=True)) as foggy, opened(make("microrts")) as clear:
        enemies = [
            pool.reset().observation["entities"][0, 0, :, 2].sum() for pool in (foggy, clear)
        ]
        stocks = [pool.position(0).sides[0].enemy_stock for pool in (foggy, clear)]
    assert (enemies, stocks) == ([0, 2], [0, 5])


def test_a_map_of_any_shape_is_padded_with_walls_and_drawn():
    game = make("microrts", map="melee14x12Mixed18")
    assert game.spec.observation["map"].shape[:2] == (16, 16)
    (board,) = game.boards.values()
    assert board.walls.sum(axis=(1, 2)).tolist() == [16 * 16 - 14 * 12] * 2
    with opened(game) as pool:
        pool.reset()
        picture = pool.render()
    assert picture.shape == (12 * 26, 14 * 26, 3)
    assert {(0x2F, 0x6F, 0xB7), (0xC8, 0x45, 0x2F)} <= {
        *map(tuple, picture.reshape(-1, 3).tolist())
    }


@pytest.mark.parametrize(("side", "ticks"), [(8, 3000), (12, 4000), (16, 4000), (24, 5000)])
def test_a_draw_comes_at_the_competitions_limit(side, ticks):
    engine = make("microrts").engine
    match = Match(engine, engine.find_map(f"basesWorkers{side}x{side}"), False, 4, None)
    while not match.ended:
        match.step([[Order()] * 4] * 2)
    assert (match.state.getTime(), match.winner) == (ticks, -1)


def test_a_large_army_gets_all_its_orders_in_one_tick():
    game = make("microrts", map="EightBasesWorkers16x16")
    with opened(game) as pool:
        step, match, steps = pool.reset(), pool.position(0), 0
        workers = [unit for unit in units_of(game, match.state) if unit.kind == Kind.WORKER]
        while match.tick == 0:
            # Each unit takes its first legal order other than waiting.
            action = {head: (x & (np.arange(65) > 0)).argmax(-1) for head, x in step.legal.items()}
            step, steps = pool.step(action), steps + 1
    after = {unit.id: unit for unit in units_of(game, match.state)}
    moved = [abs(after[u.id].x - u.x) + abs(after[u.id].y - u.y) for u in workers]
    assert (moved, steps, game.frame.heads) == ([1] * 16, 4, 4)
    assert sum(unit.do == Do.PRODUCE for unit in after.values()) == 2 * 5  # all that they can pay


def test_each_episode_draws_a_map_and_an_agent_plays_any_that_fits():
    game = make("microrts", map="basesWorkers8x8, basesWorkers12x12")
    with contextlib.closing(games.open_pool(game, 8, 0)) as pool:
        walls = pool.reset().observation["map"][..., 10].sum(axis=(2, 3))
        names = [pool.position(index).path.stem for index in range(8)]
    assert {(name, *each) for name, each in zip(names, walls.tolist(), strict=True)} == {
        ("basesWorkers8x8", 256 - 64, 256 - 64),
        ("basesWorkers12x12", 256 - 144, 256 - 144),
    }
    assert make("microrts", map_side=16).spec == game.spec
    assert agent_files.game_for(make("microrts"), game.spec).spec == game.spec
    released = dataclasses.replace(game, fitted=Frame(16, 16, entities=96, heads=16)).spec
    assert agent_files.game_for(game, released).spec == released
    with pytest.raises(GameError, match="up to 8 × 8 cells"):
        agent_files.game_for(game, make("microrts").spec)
    with pytest.raises(GameError, match="--map_side=20 needs 24 × 24"):
        agent_files.game_for(make("microrts", map_side=20), game.spec)


@pytest.mark.parametrize(("winner", "loser"), [("Coac", "WorkerRush"), ("WorkerRush", "LightRush")])
def test_the_bots_get_the_results_that_they_get_in_the_bare_engine(winner, loser):
    result = evaluation.play(
        make("microrts"), f"microrts/{winner}", f"microrts/{loser}", episodes=2
    )
    assert result["win_rate"] == 1


class Faulty:
    def __init__(self, hangs):
        self.hangs, self.freed = hangs, threading.Event()

    def getAction(self, seat, state):
        self.freed.wait(60 * self.hangs)
        raise RuntimeError("out of ideas")


@pytest.mark.parametrize(("hangs", "cause"), [(False, "out of ideas"), (True, "more than 1 s")])
def test_a_bot_that_throws_or_hangs_costs_one_episode(capsys, hangs, cause):
    bot = Faulty(hangs)
    with opened(dataclasses.replace(make("microrts"), hang_seconds=1)) as pool:
        step = pool.reset()
        pool.position(0).bots[1] = Bot("Faulty", bot)
        broken = pool.step(waits(step))
        bot.freed.set()
        after = pool.step(waits(step))
    assert broken.truncated.tolist() == [True, False]
    assert not broken.reward.any()
    assert (after.valid.tolist(), after.last.tolist()) == ([False, True], [False, False])
    assert cause in capsys.readouterr().err


def test_a_closed_pool_leaves_no_thread():
    before = {*threading.enumerate()}
    with opened(make("microrts/WorkerRush", fog=True)) as pool:
        pool.step(waits(pool.reset()))
        assert {*threading.enumerate()} - before
    assert not {*threading.enumerate()} - before


def test_java_prints_nothing_leaves_numpy_its_stack_and_ends_with_its_process():
    code = (
        "from games.microrts import engine;"
        "java = engine.start().java;"
        "java('java.lang.System').out.println('noise');"
        "java('java.util.Timer')(False);"  # a thread that never ends, and is no daemon
        "import numpy; numpy.linalg.inv(numpy.eye(1000));"
        "print('summary')"
    )
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, timeout=900, check=True
    )
    assert ended.stdout == b"summary\n"


def test_pythons_last_garbage_collection_does_not_call_java():
    code = (
        "import atexit, gc; from games.microrts import engine;"
        "before = [*gc.callbacks];"
        "atexit.register(lambda: print(gc.callbacks == before));"  # the first runs last
        "engine.start(); print(gc.callbacks == before)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120) == b"False\nTrue\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's struct sigaction")
def test_a_game_mends_the_signal_handler_that_a_library_has_damaged():
    libc, found = ctypes.CDLL(None), (ctypes.c_int * 38)()
    libc.signal.restype = ctypes.c_void_p

    def damage():  # as pygame does
        libc.signal(signal.SIGSEGV, ctypes.c_void_p(libc.signal(signal.SIGSEGV, None)))

    def gets_siginfo():
        libc.sigaction(signal.SIGSEGV, None, found)
        return bool(found[34] & 4)

    with opened(make("microrts")) as pool:
        step = pool.reset()
        for use in (lambda: pool.step(waits(step)), pool.reset):
            damage()
            assert not gets_siginfo()
            use()
            assert gets_siginfo()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("microrts", {"map": "baseWorkers8x8"}, "Did you mean basesWorkers8x8"),
        ("microrts/Coak", {}, "no bot 'Coak'"),
        ("microrts/java.lang.String", {}, "no bot"),
        ("microrts", {"microrts_path": "nowhere"}, "no microrts.jar in nowhere"),
        ("catch", {"fog": True}, "Only MicroRTS"),
    ],
)
def test_a_mistake_is_explained(name, options, message):
    with pytest.raises(GameError, match=message):
        games.make(name, **options)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index with a made-up archive, which could not be built. Gives its hash."""
    (project := tmp_path / "index" / "gym-microrts").mkdir(parents=True)
    with tarfile.open(path := project / "gym_microrts-0.6.0.tar.gz", "w:gz") as tar:
        for name in ("setup.py", "gym_microrts/microrts/microrts.jar"):
            member = tarfile.TarInfo(f"gym_microrts-0.6.0/{name}")
            member.size = 4
            tar.addfile(member, io.BytesIO(b"1/0\n"))
    (project / "index.html").write_text(f'<a href="{path.name}">{path.name}</a>')
    monkeypatch.setenv("UV_DEFAULT_INDEX", project.parent.as_uri())
    monkeypatch.delenv("MICRORTS_PATH", raising=False)
    monkeypatch.setattr("games.outside.extras.cache", lambda: tmp_path / "cache")
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_first_use_fetches_the_archive_and_says_so(index, monkeypatch, capsys):
    monkeypatch.setattr(archive, "SHA256", index)
    assert (archive.folder() / archive.JAR).read_bytes() == b"1/0\n"
    assert "checked its SHA-256" in capsys.readouterr().err
    archive.folder()
    assert not capsys.readouterr().err


def test_an_archive_with_another_hash_is_refused(index, tmp_path):
    with pytest.raises(GameError, match=index):
        archive.folder()
    assert not [*(tmp_path / "cache").rglob("*.jar")]
