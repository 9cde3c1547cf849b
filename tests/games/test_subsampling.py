from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from games.episodes import Episode, read_arrays
from games.minerl import recordings
from games.subsampling import Subsampling

FRAMES = st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 0, 1])), max_size=60)


def episode(frames):
    action, reward = np.array(frames, int).reshape(-1, 2).T
    clock, heads = np.arange(len(frames) + 1), {"a": action}
    return Episode(clock, heads, heads, reward.astype("f4"), {}, True, reward.sum(), len(frames))


@given(FRAMES, st.integers(2, 5), st.booleans())
def test_carrying_the_multiplier_out_gives_back_the_kept_frames(frames, max_repeat, drop_idle):
    short = Subsampling(max_repeat=max_repeat, drop_idle=drop_idle)(episode(frames))
    kept = [t for t, frame in enumerate(frames) if any(frame) or not drop_idle]
    repeats = short.action["step_multiplier"] + 1
    played = [t for s, n in zip(short.observation, repeats, strict=False) for t in range(s, s + n)]
    assert played == kept
    assert np.repeat(short.action["a"], repeats).tolist() == [frames[t][0] for t in kept]
    assert short.reward.sum() == short.score
    assert (short.observation[-1], short.terminated) == (len(frames), True)
    # No two neighbours could have been one step.
    touching = np.diff(short.observation[:-1]) == repeats[:-1]
    assert (repeats[:-1][touching & (np.diff(short.action["a"]) == 0)] == max_repeat).all()


@given(FRAMES, st.integers(1, 10))
def test_a_cut_keeps_a_prefix_and_the_whole_score(frames, length):
    whole, cut = (Subsampling(max_repeat=3, max_length=n)(episode(frames)) for n in (0, length))
    assert cut.observation.tolist() == whole.observation[: length + 1].tolist()
    assert cut.reward.tolist() == whole.reward[:length].tolist()
    assert (cut.terminated, cut.score) == (len(whole.reward) <= length, whole.score)


def test_the_multiplier_of_noise_is_not_imitated():
    noisy = episode([(1, 0)] * 4)._replace(label={"a": np.array([1, 1, 2, 1])})
    assert Subsampling(max_repeat=9)(noisy).label["step_multiplier"].tolist() == [1, -1, 0]


def test_turns_add_up_to_thirty_degrees_or_a_change_of_direction():
    yaw = np.float32([10, 10, 10, 10, -4, -4, 0, -50, -20])
    camera, still = np.stack([yaw * 0, yaw], axis=1), {"forward": np.zeros(9, int)}
    runs, turns = recordings.steps(still, camera, yaw * 0, recordings.PAPER)
    assert (runs.starts.tolist(), runs.lengths.tolist()) == ([0, 3, 4, 7, 8], [3, 1, 2, 1, 1])
    assert (turns["yaw"].tolist(), turns["pitch"].tolist()) == ([2, 1, 1, 0, 0], [1] * 5)


def test_human_play_shrinks_as_it_does_under_the_authors_rules():
    """On these two episodes and a third, those give 3.2 frames a step and a multiplier of 2.0."""
    paths = sorted(Path(__file__).parents[3].glob("shared/data/minerl_actions/*.npz"))
    if not paths:
        pytest.skip("the human episodes are not beside the checkout")
    for path in paths:
        action, camera, reward = recordings.controls(recordings.respelled(read_arrays(path)))
        runs, _ = recordings.steps(action, camera, reward, recordings.PAPER)
        busy = (action["forward"] > 0) | camera.any(axis=1) | (reward > 0)
        assert (runs.lengths.sum(), runs.sums(reward).sum()) == (busy.sum(), reward.sum())
        assert np.abs(runs.sums(camera)[runs.lengths > 1]).max() <= 30
        assert len(reward) / len(runs.starts) == pytest.approx(3.2, abs=0.8)
        assert runs.lengths.mean() == pytest.approx(2.0, abs=0.4)
