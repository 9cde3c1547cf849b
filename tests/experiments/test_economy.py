"""Work that is left out for speed changes no result, and really is left out."""

import contextlib
import dataclasses
import gc
import os
import platform
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
import games
from agents.unroll import select
from experiments import evaluate, training
from experiments.benchmarks import fused_ppo, start_speed
from experiments.evaluation import matches
from experiments.evaluation.jax_players import Scripted, Turn
from games import conformance, pools, wrappers
from tests.toy_games import Fuse, Uneven

pytestmark = pytest.mark.long


@pytest.mark.parametrize("added", [{}, {"previous_action": True}, {"max_repeat": 2}])
def test_evaluation_steps_an_environment_only_for_the_episodes_that_count(monkeypatch, added):
    calls, step = [], Uneven.step
    monkeypatch.setattr(Uneven, "step", lambda *given: calls.append(1) or step(*given))
    game = wrappers.wrap(games.make("tests.toy_games:Uneven"), **added)
    calls.clear()

    def once(observation, legal, key):
        return {head: np.zeros(len(each), np.int32) for head, each in legal.items()}

    found = matches.play(game, once if "max_repeat" in added else None, episodes=12)
    assert 12 < len(calls) == found["steps"] < 12 * 20


def test_an_agent_without_memory_is_asked_little_more_than_for_its_own_moves():
    game, rows = games.make("tic_tac_toe"), []
    network = agents.make_network(game.spec, agents.Architecture(width=4))

    def counted(params, steps, memory):
        jax.debug.callback(lambda valid: rows.append(valid.size), steps.valid)
        return network.apply(params, steps, memory)

    own = dataclasses.replace(network, apply=counted)
    agent = agents.Agent.of(game.spec, own, network.init(jax.random.key(0)))
    with matches.Engine(game, 1024, at_once=256) as engine:
        moves = engine.play(agent, agent, 0)[1]
    assert moves <= sum(rows) < 1.6 * moves  # asking both seats at every step makes 2.6


def test_a_finished_games_place_goes_to_the_next_episode_and_long_ones_count_too():
    steps = []

    class Counted(Fuse):
        def step(self, state, action, key):
            jax.debug.callback(lambda _: steps.append(1), state[0])
            return super().step(state, action, key)

    found = matches.play(Counted(), None, None, episodes=256)
    assert found["steps"] == pytest.approx(256 * Fuse.MEAN, rel=0.25)
    assert len(steps) < 1.6 * found["steps"]  # one batch of all the episodes makes 4


def test_matches_of_other_lengths_share_a_program_and_keep_their_own_episodes(caplog):
    game = games.make("catch")
    matches.play(game, None, episodes=20)
    with jax.log_compiles():
        found = [matches.play(game, None, episodes=count) for count in np.array([17, 300])]
    assert [(each["episodes"], each["steps"]) for each in found] == [(17, 102), (300, 1800)]
    assert "play_all" not in caplog.text


def test_a_users_game_that_has_changed_is_not_played_by_its_old_rules():
    game = Fuse()
    first = matches.play(game, None, None, episodes=16)["steps"]
    game.lengths = (1, 1)
    assert first > matches.play(game, None, None, episodes=16)["steps"] == 16


@pytest.mark.parametrize("name", ["ministar_terran", "ministar_draft"])
def test_ministars_bot_is_shown_its_own_seat_alone_and_chooses_the_same(monkeypatch, name):
    game, shown, rng = games.make(name, team_size=2), [], np.random.default_rng(0)
    whole, scripted = jax.jit(jax.vmap(game.scripted)), type(game).scripted
    monkeypatch.setattr(
        type(game), "scripted", lambda _, x: shown.append(x.reward.shape) or scripted(game, x)
    )
    seats, pool = np.array([0, 1, 1, 0]), pools.open_pool(game, 4, 0)
    step = pool.reset()
    choose = jax.jit(lambda step: Scripted().act(game, Turn(step, seats, 0, True), (), None)[0])
    for _ in range(20):
        for head, choice in choose(step).items():
            np.testing.assert_array_equal(choice, whole(step)[head][np.arange(4), seats])
        step = pool.step(conformance.random_action(step, rng))
    assert shown == [(1,)]


@pytest.fixture(scope="module")
def twins():
    return [pools.open_pool(games.make("catch"), 37, 0) for _ in range(2)]


@settings(max_examples=10)
@given(st.lists(st.booleans(), min_size=37, max_size=37).map(np.array))
def test_a_jax_pool_steps_the_moving_games_as_it_would_step_all(twins, moving):
    some, whole = twins
    for pool in twins:
        pool.reseed(1)
        first = pool.reset()
    action = {"action": np.arange(37, dtype=np.int32)[:, None] % 3}
    before = jax.tree.leaves((first, some.states))
    steps = some.step_only(action, moving), whole.step(action)
    after = (jax.tree.leaves((step, pool.states)) for step, pool in zip(steps, twins, strict=True))
    for old, ours, new in zip(before, *after, strict=True):
        np.testing.assert_array_equal(ours[moving], new[moving])
        np.testing.assert_array_equal(ours[~moving], old[~moving])


@pytest.mark.parametrize("observation", ["detector", "pixels"])
def test_retiring_an_atari_game_leaves_the_others_as_they_were(observation):
    game, seen = games.make("ice_hockey", observation=observation), []
    for retired in ([False] * 3, [True, False, False], [False, True, False]):
        with contextlib.closing(pools.open_pool(game, 3, 0)) as pool:
            pool.reset()
            for time in range(50):
                pool.retire(np.array(retired) & (time > 4))
                step = pool.step({"action": np.array([[2], [3], [4]])})
            seen.append(step.observation)
    np.testing.assert_array_equal(seen[1][1:], seen[0][1:])
    np.testing.assert_array_equal(seen[2][::2], seen[0][::2])
    assert not np.array_equal(seen[1][0], seen[0][0])


def test_a_retired_game_of_ice_hockey_for_two_stands_still_and_the_other_plays_on():
    pytest.importorskip("multi_agent_ale_py")
    with contextlib.closing(pools.open_pool(games.make("ice_hockey_2p"), 2, 0)) as pool:
        pool.reset()
        pool.retire(np.array([True, False]))
        seen = [pool.step({"action": np.full((2, 2), 3)}).observation for _ in range(50)]
    assert [np.array_equal(*pair) for pair in zip(seen[10], seen[-1], strict=True)] == [True, False]


def test_the_fused_baseline_learns(monkeypatch):
    pgx = pytest.importorskip("pgx")
    for name, value in {"GAMES": 64, "WIDTH": 32, "EPOCHS": 1}.items():
        monkeypatch.setattr(fused_ppo, name, value)
    env = pgx.make("tic_tac_toe")
    runner = fused_ppo.train(env, 200, fused_ppo.start(env, jax.random.key(0)))
    keys = jax.random.split(jax.random.key(1), 256)
    state, step, earned = jax.vmap(env.init)(keys), jax.jit(jax.vmap(env.step)), 0
    for noise in np.random.default_rng(0).random((9, 256, 9)):
        legal = state.legal_action_mask
        log_p, _ = fused_ppo.ActorCritic().apply(runner.params, state.observation, legal)
        wishes = np.where(state.current_player[:, None] == 0, log_p, noise + legal)
        state = step(state, wishes.argmax(axis=1))
        earned += state.rewards[:, 0].mean()
    assert earned > 0.2  # against random play, where it began near 0


@settings(max_examples=10)
@given(st.sampled_from([(), (0,), (2, 3)]), st.lists(st.integers(-4, 3), min_size=1, max_size=6))
def test_columns_that_are_gathered_flat_are_those_of_plain_indexing(shape, columns):
    leaf = np.random.default_rng(0).random((3, 4, *shape), np.float32)
    np.testing.assert_array_equal(select(leaf, np.array(columns)), leaf[:, columns], strict=True)


def run_python(*arguments, **environment):
    plain = {
        name: x for name, x in os.environ.items() if not name.startswith(("MALLOC_", "LD_PRELOAD"))
    }
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=plain | environment, text=True, timeout=600)


def test_a_mistake_is_answered_without_the_heavy_libraries():
    code = f"""
import contextlib, io, sys
from experiments import demonstrate, distil, evaluate, imitate, reinforce, self_play
for flags in {[*start_speed.MISTAKES.values()]}:
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        self_play.main(list(flags))
print(*sys.modules)
"""
    heavy = {"matplotlib", "scipy.optimize", "scipy.stats", "av", "rlax", "envpool", "pgx", "jpype"}
    loaded = set(run_python("-c", code).split())
    assert "experiments.self_play" in loaded
    assert not heavy & loaded


def test_the_first_progress_is_seen_when_it_is_drawn_and_not_when_the_next_is(tmp_path):
    draw = "import sys, time; print(end='\\r?step/s{}', file=sys.stderr, flush=True)"
    waits = f"; time.sleep(60); open({str(tmp_path / 'next')!r}, 'w')"
    start_speed.seconds_until_moved(("-c", draw.format("\\r9.1kstep/s") + waits))
    assert not (tmp_path / "next").exists()
    with pytest.raises(RuntimeError, match="before it showed any progress"):
        start_speed.seconds_until_moved(("-c", draw.format("")))


# Python loads this file first. It prints the page faults of a large buffer's second allocation.
_FAULTS_AT_EXIT = """
import atexit, resource
@atexit.register
def count():
    for _ in range(2):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        bytearray(b"x") * 2**27
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
_NOTEBOOK = """
import runpy, sys
import jax, optax
import agents, games
from experiments import evaluate, training
evaluate.main(FLAGS)
evaluate.run(evaluate.Config(agent=AGENT, episodes=1))
sys.argv[1:] = FLAGS
runpy.run_path(evaluate.__file__, run_name="__main__")  # as %run does
game = games.make("catch")
network = agents.make_network(game.spec, agents.Architecture(width=4))
trainer = training.Reinforce(game, network=network, objective=agents.PPO(), optimiser=optax.sgd(1))
training.run(trainer, trainer.init(jax.random.key(0)), 0, progress=False)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_freed_memory_is_kept_in_a_scripts_own_process_alone(tmp_path):
    def faults(*arguments, **environment):
        paths = os.pathsep.join([str(tmp_path), str(Path(evaluate.__file__).parents[1])])
        return int(run_python(*arguments, PYTHONPATH=paths, **environment).split()[-1])

    agent = str(Path(__file__).with_name("released") / "fa7bc8a" / "catch")
    flags = [f"--agent={agent}", "--episodes=1"]
    (tmp_path / "sitecustomize.py").write_text(_FAULTS_AT_EXIT)
    (notebook := tmp_path / "mine.py").write_text(f"AGENT, FLAGS = {agent, flags}{_NOTEBOOK}")
    kept = max(faults(evaluate.__file__, *flags), faults("-m", "experiments.evaluate", *flags))
    assert 10 * kept < faults(evaluate.__file__, *flags, MALLOC_ARENA_MAX="2")
    assert 10 * kept < faults(notebook)


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_scripts_run_alone_spares_the_collector_its_traces(monkeypatch, is_ours):
    monkeypatch.setattr("experiments.runs.process._is_ours", lambda: is_ours)
    game, frozen = games.make("catch"), []
    network = agents.make_network(game.spec, agents.Architecture(width=32))
    trainer = training.Reinforce(
        game, network=network, objective=agents.PPO(), optimiser=optax.adam(3e-3)
    )
    note = [lambda _: frozen.append(gc.get_freeze_count())]
    training.run(trainer, trainer.init(jax.random.key(0)), 1, callbacks=note, progress=False)
    few = 1000  # Python 3.12's collector freezes some hundred immortal objects by itself
    assert (frozen[0] > few) == is_ours
    assert gc.get_freeze_count() < few
