"""AlphaStar's demonstrations and statistic z. `test_recipes.py` trains on them."""

import numpy as np
import pytest

import games
from experiments import demonstrate, evaluate, reinforce, self_play, strategy
from experiments.data.demonstrations import store, strategies
from experiments.data.demonstrations.stream import Stream
from experiments.flags import parsing

pytestmark = pytest.mark.long

SPEC = games.make("minicraft").spec


def run(script, *flags):
    return script.run(parsing.parse(script.Config, [str(flag) for flag in flags]))


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    flags = ["--game=minicraft_mixed", "--episodes=24", "--max_actions=9", f"--workdir={folder}"]
    run(demonstrate, "--flagfile=minicraft_demonstrate", *flags)
    return folder


def test_demonstrations_are_rated_and_give_their_z(demos):
    players = run(strategy, f"--sources={demos}")["players"]
    assert {p["rating"] for p in players} == {1, 2, 3}
    assert {p["race"] for p in players} == {"terran", "zerg", "protoss"}
    assert {p["z"]["order"][0][0] for p in players} == {"barracks"}
    assert store.describe(demos).settings.max_actions == 9
    wins = sum(p["result"] == "win" for p in players)
    assert len(strategies.library([demos], SPEC).races) == wins > 0


@pytest.mark.parametrize(("lowest", "kept"), [(-5, [0, 2]), (0, [0, 2]), (1, [2])])
def test_a_rating_of_zero_is_a_rating(demos, tmp_path, lowest, kept):
    store.write_description(tmp_path, store.describe(demos))
    (episode,) = store.read(store.paths(demos)[0], SPEC)
    rated = (episode._replace(rating=rating) for rating in (-9.0, 0.0, np.nan, 2.0))
    store.write(tmp_path / store.EPISODES / "all.npz", *rated)
    players = run(strategy, f"--sources={tmp_path}", f"--min_rating={lowest}")["players"]
    assert [player["rating"] for player in players] == kept


def test_imitation_is_told_the_z_of_its_own_episode_or_a_part_of_it(demos):
    path = store.paths(demos)[0]
    (episode,) = store.read(path, SPEC)
    stream = Stream([store.Place(path)], SPEC, length=1, seed=0)
    _, unroll = stream.read(stream.start(100), ())
    told, own = unroll.steps.observation["z"]["order"][0], strategies.final(episode)["order"]
    kept = told.any(axis=(1, 2))
    assert 0.7 < kept.mean() < 0.9
    assert (told[kept] == own).all()
    idle = unroll.action["action_type"] <= 0
    assert (unroll.action["selected_00"][idle] == -1).all()
    assert (unroll.action["selected_00"][~idle] > 0).all()


def test_the_shipped_agent_follows_its_z(demos):
    flags = ["--agent=minicraft", "--opponent=scripted:novice", "--episodes=8"]
    summary = run(evaluate, *flags, f"--z_from={demos}")
    assert summary["win_rate_with_each"][0] > 0.5
    assert summary["edit_distances"][0][0] < 10
    built, asked = (np.array(summary[name][0]) for name in ("built_rates", "asked_rates"))
    assert built[asked == 1].mean() > 0.7 > 0.3 > built[asked == 0].mean()


@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        (reinforce, ["--algorithm=alphastar"], "needs AlphaStar's network"),
        (reinforce, ["--teacher_weight=1"], "set --init_from"),
        (reinforce, ["--algorithm=alphastar", "--opening_weight=1"], "set --teacher_weight"),
        (
            reinforce,
            [
                *("--game=minicraft", "--init_from=minicraft_supervised"),
                *("--algorithm=impala", "--teacher_weight=1", "--replay_ratio=1"),
            ],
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
