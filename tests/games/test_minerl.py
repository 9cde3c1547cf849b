import jax
import numpy as np
import pytest
from gymnasium import spaces as gym_spaces

import games
from games import minerl, wrappers
from games.episodes import Damaged
from games.minerl import recordings, spaces
from games.subsampling import Subsampling
from tests.recordings import ENUMS, ObtainDiamond, minecraft, write_minerl, write_video


@pytest.mark.parametrize(("spelling", "lead"), [("_", 0), ("$", 26), (".", 3)])
def test_every_spelling_gives_the_same_aligned_episode(tmp_path, spelling, lead):
    episode = recordings.read(write_minerl(tmp_path / "a", spelling, lead))
    starts = [0, 6, 9, 10, 12]
    np.testing.assert_allclose(
        episode.observation["pov"][:, 9, 9], np.outer(starts, [20, 0, 0]), atol=5
    )
    np.testing.assert_allclose(np.expm1(episode.observation["inventory"]).sum(axis=1), starts, 1e-5)
    assert episode.observation["held"][0].tolist() == [0] * 7 + [1, 0, 0.5, 1]
    busy = {head: each.tolist() for head, each in episode.action.items() if each.any()}
    assert busy == {
        "forward": [1, 0, 0, 1],
        "craft": [0, 0, 3, 0],
        "pitch": [1, 1, 1, 1],
        "yaw": [1, 2, 1, 1],
        "step_multiplier": [3, 2, 0, 1],
    }
    assert (episode.reward.tolist(), episode.score, episode.frames) == ([1, 0, 2, 0], 3, 12)


def test_treechop_has_an_empty_inventory_and_may_end_at_its_first_log(tmp_path):
    folder = write_minerl(tmp_path / "a", treechop=True)
    assert not recordings.read(folder).observation["inventory"].any()
    episode = recordings.read(folder, treechop_logs=1)
    assert (episode.action["step_multiplier"].tolist(), episode.terminated) == ([1], False)


def change(folder, **arrays):
    stored = dict(np.load(folder / "rendered.npz")) | arrays
    np.savez(folder / "rendered.npz", **{k: v for k, v in stored.items() if v is not None})


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda f: (f / "recording.mp4").unlink(), "recording.mp4 cannot be read"),
        (lambda f: (f / "recording.mp4").write_text("#EXTM3U"), "recording.mp4 cannot be read"),
        (lambda f: write_video(f / "recording.mp4", [0] * 12), "12 frames, and the episode needs"),
        (lambda f: write_video(f / "recording.mp4", [0] * 20, 32), "32×32, not 64×64"),
        (lambda f: (f / "rendered.npz").write_bytes(b"PK"), "rendered.npz cannot be read"),
        (lambda f: change(f, reward=np.array([print] * 12)), "allow_pickle"),
        (lambda f: change(f, reward=np.full(12, np.nan)), "reward is not all finite"),
        (lambda f: change(f, **{"action$camera": np.zeros((11, 2))}), r"\[11, 2\], not \[12, 2\]"),
        (lambda f: change(f, **{"action$forward": None}), "no action_forward"),
        (lambda f: change(f, **{"action$craft": np.array(["cake"] * 12)}), "value 'cake'"),
        (lambda f: change(f, **{"action$craft": np.full(12, 5)}), "from 0 to 4"),
        (lambda f: change(f, **{"action$vector": np.zeros((12, 64))}), "obfuscated"),
    ],
)
def test_damage_is_named(tmp_path, harm, message):
    harm(folder := write_minerl(tmp_path / "a"))
    with pytest.raises(Damaged, match=message):
        recordings.read(folder)


def test_the_environment_keeps_the_contract():
    assert minecraft().spec.actions == spaces.SPEC.actions
    assert minecraft().spec.observation == spaces.SPEC.observation
    assert games.check(wrappers.wrap(minecraft(), 40, True), steps=12) >= 2


@pytest.mark.parametrize("by_name", [True, False])
def test_a_demonstration_played_back_does_and_sees_what_was_recorded(tmp_path, by_name):
    env = ObtainDiamond() if by_name else ObtainDiamond(lambda v: gym_spaces.Discrete(len(v)))
    episode = recordings.read(write_minerl(tmp_path / "a"), Subsampling(max_repeat=40))
    pool = games.open_pool(wrappers.wrap(minerl.adapt(lambda: env), 40), 1, 0)
    steps = [pool.reset()]
    for t in range(len(episode.reward)):
        steps.append(pool.step({head: a[t].reshape(1, 1) for head, a in episode.action.items()}))

    seen = jax.tree.map(lambda *x: np.array(x)[:, 0, 0], *(step.observation for step in steps))
    for part, recorded in episode.observation.items():
        np.testing.assert_allclose(seen[part], recorded, atol=5 if part == "pov" else 1e-6)
    assert [a["forward"] for a in env.actions] == [1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1]
    assert [a["camera"].tolist() for a in env.actions[5:9]] == [[0, 0]] + [[0, 10]] * 3
    assert env.actions[9]["craft"] == ("planks" if by_name else ENUMS["craft"].index("planks"))
    assert env.actions[0]["craft"] == ("none" if by_name else 0)
    assert all(action["attack"] and not action["sneak"] for action in env.actions)


def test_other_spaces_are_refused():
    with pytest.raises(games.GameError, match="lacks ObtainDiamond's spaces"):
        minerl.adapt(games.make("CartPole-v1").make_env)
