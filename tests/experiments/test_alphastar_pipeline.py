"""AlphaStar's recipe from end to end, with all three races, at the size of a test."""

import dataclasses

import jax
import numpy as np
import pytest

import games
from experiments import demonstrate, evaluate, imitate, reinforce, self_play, strategy
from experiments.cli import parsing
from experiments.demos import store, strategies
from experiments.demos.stream import Stream
from experiments.runs import agent_files
from tests.experiments.runs import rows

SPEC = games.make("minicraft").spec


def run(script, *flags):
    return script.run(parsing.parse(script.Config, [str(flag) for flag in flags]))


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    flags = ["--game=minicraft_mixed", "--episodes=12", "--max_actions=9", f"--workdir={folder}"]
    run(demonstrate, "--flagfile=minicraft_demonstrate", *flags)
    return folder


def test_demonstrations_are_rated_and_give_their_z(demos):
    players = run(strategy, f"--sources={demos}")["players"]
    assert {p["rating"] for p in players} == {1, 2, 3}
    assert {p["race"] for p in players} == {"terran", "zerg", "protoss"}
    assert {p["z"]["order"][0][0] for p in players} == {"barracks"}
    assert store.describe(demos).choice.max_actions == 9
    wins = sum(p["result"] == "win" for p in players)
    assert len(strategies.library([demos], SPEC).races) == wins > 0


def test_imitation_is_told_the_z_of_its_own_episode_or_a_part_of_it(demos):
    path = store.paths(demos)[0]
    episode = store.read(path, SPEC)
    stream = Stream([path], SPEC, length=1, seed=0)
    _, unroll = stream.read(stream.start(100), ())
    told, own = unroll.steps.observation["z"]["order"][0], strategies.final(episode)["order"]
    kept = told.any(axis=(1, 2))
    assert 0.7 < kept.mean() < 0.9
    assert (told[kept] == own).all()
    idle = unroll.action["action_type"] <= 0
    assert (unroll.action["selected_00"][idle] == -1).all()
    assert (unroll.action["selected_00"][~idle] > 0).all()


def test_imitation_and_then_a_league_of_three_races(demos, tmp_path):
    first, second = tmp_path / "supervised", tmp_path / "league"
    flags = [f"--demonstrations={demos}", "--batch_size=4", "--clip_seconds=0", "--episodes=0"]
    flags += ["--held_out=0", "--epochs=2", f"--workdir={first}"]
    summary = run(imitate, "--flagfile=minicraft_imitate", *flags)
    assert summary["filtered_episodes"] > 0
    losses = [row["loss"] for row in rows(first)]
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])
    assert agent_files.load(first).max_actions == 9

    flags = [f"--init_from={first}", f"--z_from={demos}", "--z_share=1", f"--workdir={second}"]
    flags += ["--main_exploiters=0", "--league_exploiters=0", "--tables=3", "--num_envs=12"]
    flags += ["--minibatches=3", "--unroll_length=4", "--round_iterations=2", "--total_steps=200"]
    flags += ["--measurements=0", "--evaluation_share=0", "--clip_seconds=0", "--synchronous"]
    run(self_play, "--flagfile=minicraft_races", *flags)
    for name in ("teacher_kl", "opening_kl", "pseudo_value_loss", "value_loss"):
        assert rows(second)[-1][name] > 0
    assert [agent_files.load(second / "players" / n).agent.race for n in "345"] == [0, 1, 2]
    before, after = (agent_files.load(folder).agent for folder in (first, second))
    assert (before.race, after.race) == (-1, 0)
    assert dataclasses.replace(after.architecture, critic="shared") == before.architecture
    assert not all(jax.tree.leaves(jax.tree.map(np.array_equal, before.params, after.params)))


def test_the_shipped_agent_follows_its_z(demos):
    flags = ["--agent=minicraft", "--opponent=scripted:novice", "--episodes=8"]
    summary = run(evaluate, *flags, f"--z_from={demos}")
    assert summary["win_rate_with_each"][0] > 0.5
    assert summary["edit_distances"][0][0] < 10


@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        (reinforce, ["--algorithm=alphastar"], "needs AlphaStar's network"),
        (reinforce, ["--teacher_weight=1"], "set --init_from"),
        (reinforce, ["--algorithm=alphastar", "--opening_weight=1"], "set --teacher_weight"),
        (
            reinforce,
            ["--algorithm=impala", "--teacher_weight=1", "--init_from=a", "--replay_ratio=1"],
            "fresh play only",
        ),
        (
            reinforce,
            ["--game=minicraft", "--init_from=minicraft_supervised", "--algorithm=q_learning"],
            "no action values",
        ),
        (self_play, ["--z_from=nowhere"], "needs a game of commands"),
        (self_play, ["--flagfile=minicraft_league", "--z_from=nowhere"], "no demonstrations in"),
        (self_play, ["--z_share=0.5"], "without --z_from"),
        (evaluate, ["--game=ministar", "--agent=scripted:rush"], "has one bot"),
        (evaluate, ["--game=minicraft", "--agent=scripted:rusher"], "no scripted:rusher"),
    ],
)
def test_a_mistake_is_explained(tmp_path, fails, script, flags, message):
    assert message in fails(script, *flags, f"--workdir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()
