"""The real core, on the homebrew ROM."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

import games
from games.conformance import random_action
from games.gym_env import GymEnv
from games.n64 import core, files, memory, worker
from games.people.pads import Pad
from tests.conftest import needs_n64

pytestmark = [needs_n64, pytest.mark.all_cores]
FIGHTER = files.describe("n64_fighter")


@pytest.fixture
def console():
    with core.Console(files.read_rom(FIGHTER)) as console:
        yield console


def variant(tmp_path, *lines, of="n64_fighter", **options):
    (tmp_path / "game.toml").write_text("\n".join([f'extends = "{of}"', *lines]))
    return games.make(str(tmp_path / "game.toml"), **options)


def opened(game, count=1, seed=0):
    return contextlib.closing(games.open_pool(game, count, seed))


def play(pool, step, count, seed=0):
    rng, steps = np.random.default_rng(seed), []
    for _ in range(count):
        steps.append(step := pool.step(random_action(step, rng)))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *steps)


def test_four_pads_reach_the_rom_exactly_in_the_same_frame(console):
    bits = {"A": 15, "B": 14, "Z": 13, "START": 12, "D_UP": 11, "D_DOWN": 10, "D_LEFT": 9}
    bits |= {"D_RIGHT": 8, "L": 5, "R": 4, "C_UP": 3, "C_DOWN": 2, "C_LEFT": 1, "C_RIGHT": 0}
    rng = np.random.default_rng(0)
    for x in range(-80, 81):
        held, expected = {}, []
        for port in range(4):
            pad = Pad(frozenset(rng.choice([*bits], 3).tolist()), x, int(rng.integers(-80, 81)))
            held |= core.inputs(port, pad)
            buttons = sum(1 << bits[button] for button in pad.buttons)
            expected.append(buttons << 16 | (pad.x & 255) << 8 | pad.y & 255)
        console.run(held)
        assert np.frombuffer(console.ram, "<u4", 4, 0xA0020).tolist() == expected


def test_a_saved_state_replays_bit_for_bit(console):
    def replay():
        digest = hashlib.sha1()
        for index in range(60):
            console.run(core.inputs(0, Pad(frozenset("B" * (index % 3 == 0)), 80 - index, 0)), 4)
            digest.update(console.picture().tobytes())
        return digest.digest(), console.save()

    console.run({}, 50)
    state = console.save()
    first = replay()
    console.load(state)
    assert replay() == first != replay()
    for wrong in (state[:-4], state[:20] + bytes(8) + state[28:]):
        with pytest.raises(games.GameError, match="another ROM"):
            console.load(wrong)


def test_the_match_moves_in_ram_and_a_process_has_one_console(console):
    pointer, seen = memory.Place.of("match", "0x800A0010", "u32", 0), set()
    for _ in range(5):
        FIGHTER.place("restart", 0).write(console.ram, 1)
        console.run({})
        seen.add(pointer.read(console.ram))
        assert FIGHTER.place("stocks", 1).read(console.ram) == 3
    assert len(seen) == 5
    with pytest.raises(games.GameError, match="already runs"):
        core.Console(b"")


@pytest.mark.parametrize(
    ("name", "observation"), [("n64_fighter_flat", "features"), ("n64_fighter_2p", "pixels")]
)
@pytest.mark.long
def test_it_keeps_the_contract(tmp_path, name, observation):
    game = variant(tmp_path, "max_steps = 25", "start.noops = 5", of=name, observation=observation)
    assert games.check(game, steps=60) == 4


def test_it_is_a_gymnasium_environment():
    with GymEnv(games.make("n64_fighter"), "rgb_array") as env:
        check_env(env, skip_render_check=True)
        assert env.action_space.nvec.tolist() == [3, 3, 4]
        env.reset()
        assert env.render().shape == (237, 320, 3)


def test_each_seat_has_its_pad_and_pictures_come_in_pairs():
    with opened(games.make("n64_fighter_2p", observation="pixels")) as pool:
        steps, still = [pool.reset()], np.zeros((1, 2), int)
        while not steps[-1].last[0]:  # the second seat walks off the stage
            steps.append(pool.step({"horizontal": [[0, 2]], "vertical": still, "button": still}))
    assert sum(step.reward[0] for step in steps).tolist() == [3, -3]
    assert steps[-1].potential.tolist() == [[3, -3]]
    assert steps[0].observation["seat"].tolist() == [[[True, False], [False, True]]]
    earlier, later = (step.observation["pixels"][0, 0] for step in steps[3:5])
    assert (later[..., :3] == earlier[..., 3:]).all()
    assert (later[..., :3] != later[..., 3:]).any()


def test_a_retired_game_stands_still_and_the_other_plays_on():
    with contextlib.closing(games.open_pool(games.make("n64_fighter"), 2, 0)) as pool:
        first = pool.reset()
        pool.retire(np.array([True, False]))
        later = play(pool, first, 20)
    assert [*map(np.array_equal, later.observation[-1], first.observation)] == [True, False]


def test_only_the_fixed_opponent_repeats_itself():
    for name, repeats in (("n64_fighter_fixed", True), ("n64_fighter", False)):
        with opened(games.make(name)) as pool:
            first, second = (play(pool, pool.reset(), 50).observation for _ in range(2))
        assert np.array_equal(first, second) == repeats


def test_a_state_of_one_process_goes_on_in_another():
    with opened(games.make("n64_fighter"), 2) as pool:
        pool.reset()
        jab = {"horizontal": [[2], [2]], "vertical": [[0], [0]], "button": [[1], [1]]}
        saved = pool.save(1)
        expected = [pool.step(jab).observation[1] for _ in range(30)]
        pool.restore(saved)
        assert np.array_equal([pool.step(jab).observation[0] for _ in range(30)], expected)


@pytest.mark.long
def test_an_emulator_keeps_no_memory_of_its_episodes(tmp_path):
    steps, rng = int(os.environ.get("N64_STEPS", 1500)), np.random.default_rng(0)
    with opened(variant(tmp_path, "max_steps = 250")) as pool:
        step, process, sizes = pool.reset(), psutil.Process(pool.workers[0].process.pid), []
        for count in (600, steps):
            for _ in range(count):
                step = pool.step(random_action(step, rng))
            sizes.append(process.memory_info().rss / 1e6)
    print(f"MB before and after {steps} steps: {sizes}")
    assert sizes[1] - sizes[0] < 2  # one saved state is several times that


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "hang"])
def test_a_lost_worker_costs_one_episode_and_no_process_stays(blow, capsys):
    game = games.make("n64_fighter")
    with opened(game, 2) as pool:
        expected = play(pool, pool.reset(), 6)
    with opened(game, 2) as pool:
        step, processes = pool.reset(), [each.process for each in pool.workers]
        if blow == signal.SIGSTOP:
            pool.workers[0]._socket.settimeout(0.05)
        processes[0].send_signal(blow)
        steps = play(pool, step, 6)
        processes.append(pool.workers[0].process)
    assert steps.truncated[:, 0].tolist() == [True] + 5 * [False]
    assert steps.valid[:, 0].tolist() == [True, False] + 4 * [True]
    assert np.array_equal(steps.observation[:, 1], expected.observation[:, 1])
    assert "episode is cut" in capsys.readouterr().err
    assert not any(psutil.pid_exists(process.pid) for process in processes)


def test_a_worker_ends_when_its_parent_is_gone():
    one = worker.Worker(FIGHTER, False)
    one.receive()
    one._answers.close()
    one._socket.close()
    assert one.process.wait(60) == 0


def test_a_bad_pointer_reaches_the_user(tmp_path):
    game = variant(tmp_path, 'fields.x.at = "[0x800A0008]"')
    with opened(game) as pool, pytest.raises(memory.BadPointer, match="x of port 0"):
        pool.reset()


@pytest.mark.skipif(sys.platform != "linux", reason="the toolchain is Debian's")
def test_the_source_builds_a_rom_that_plays_as_the_shipped_one(tmp_path):
    if not shutil.which("mips-linux-gnu-gcc") and not os.environ.get("CI"):
        pytest.skip("gcc-mips-linux-gnu is not installed")
    rom = tmp_path / "built.z64"
    subprocess.run(["make", "-C", Path(FIGHTER.rom).parent, f"ROM={rom}"], check=True)
    sha1 = hashlib.sha1(rom.read_bytes()).hexdigest()
    plays = []
    for game in (
        variant(tmp_path, 'rom = "built.z64"', f'sha1 = "{sha1}"'),
        games.make("n64_fighter"),
    ):
        with opened(game) as pool:
            plays.append(play(pool, pool.reset(), 400))
    assert plays[0].terminated.any()
    assert np.array_equal(plays[0].observation, plays[1].observation)
