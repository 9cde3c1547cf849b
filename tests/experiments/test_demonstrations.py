"""`demonstrate.py`, the stored format, and reading it back."""

import itertools
import json
import shutil
import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import demonstrate, imitate
from experiments.data import load_demonstrations
from experiments.data.demonstrations import store
from experiments.data.demonstrations.stream import Stream
from experiments.flags import parsing
from experiments.runs.specs import GameSettings
from games import Spec
from games.episodes import Damaged, Episode
from tests.experiments.runs import contents
from tests.recordings import write_crafter, write_minerl


def record(workdir, *argv):
    return demonstrate.run(parsing.parse(demonstrate.Config, [f"--workdir={workdir}", *argv]))


def episodes(folder):
    return [
        x for path in store.paths(folder) for x in store.read(path, store.describe(folder).spec)
    ]


def write_set(folder, lengths, size=2, per_file=1, **facts):
    """Each observation starts with its episode and its row, and each action is the row's parity."""
    spec = Spec(observation=jax.ShapeDtypeStruct((size,), np.float32), actions={"action": 2})
    store.write_description(folder, store.Description(GameSettings("catch"), spec, "scripted"))
    made = []
    for index, length in enumerate(lengths):
        seen, action = np.zeros((length + 1, size), "f4"), {"action": np.arange(length) % 2}
        seen[:, 0], seen[:, 1] = index, np.arange(length + 1)
        episode = Episode(seen, action, action, np.zeros(length), {}, True, 0.0, length)
        own = {name: values[index] for name, values in facts.items()}
        made.append(episode._replace(**own))
    places = []
    for index, some in enumerate(itertools.batched(made, per_file)):
        store.write(path := folder / "episodes" / f"{index}.npz", *some)
        places += [store.Place(path, number) for number in range(len(some))]
    return places, spec


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), *[st.integers(1, n) for n in (4, 7, 3)])
def test_a_pass_gives_every_transition_once(tmp_path_factory, lengths, columns, length, per_file):
    paths, spec = write_set(tmp_path_factory.mktemp("set"), lengths, per_file=per_file)
    stream = Stream(paths, spec, length=length, previous_action=True)
    cursor, found = stream.start(columns), []
    while not stream.finished(cursor):
        cursor, unroll = stream.read(cursor, ())
        seen = jax.tree.map(lambda x, mask=unroll.mask: x[:-1][mask], unroll.steps.observation)
        rows = seen["observation"][:, 1]
        assert (unroll.action["action"][unroll.mask] == rows % 2).all()
        assert seen["previous_action"].tolist() == [[r % 2 == 1, r > 0 == r % 2] for r in rows]
        found += seen["observation"].tolist()
    assert sorted(found) == [[i, row] for i, n in enumerate(lengths) for row in range(n)]


def test_each_epoch_has_every_episode_in_a_new_order(tmp_path):
    paths, spec = write_set(tmp_path, [1] * 8)
    stream = Stream(paths, spec, length=31, seed=0)
    _, unroll = stream.read(stream.start(1), ())
    first, second = unroll.steps.observation[::2, 0, 0].reshape(2, 8).tolist()
    assert sorted(first) == sorted(second) == list(range(8))
    assert first != second


def test_the_episodes_of_several_files_are_mixed_and_each_file_is_read_once(tmp_path, monkeypatch):
    places, spec = write_set(tmp_path, [1] * 400, per_file=10)
    stream, read, reads = Stream(places, spec, length=799, seed=0), store.read, []
    monkeypatch.setattr(store, "read", lambda path, spec: reads.append(path) or read(path, spec))
    order = stream.read(stream.start(1), ())[1].steps.observation[1:-2:2, 0, 0]
    assert np.mean(order[1:] // 10 == order[:-1] // 10) < 0.3
    assert len({*reads}) == len(reads) >= 39


@pytest.mark.parametrize("change", [{"lengths": [3, 2]}, {"lengths": [7, -1]}, {"outcome": [1.0]}])
def test_a_file_whose_episodes_do_not_add_up_is_damaged(tmp_path, change):
    ((path, _), _), spec = write_set(tmp_path, [3, 3], per_file=2)
    np.savez(path, **dict(np.load(path)) | change)
    with pytest.raises(Damaged, match=next(iter(change))):
        store.read(path, spec)


def test_columns_start_all_over_a_small_set(tmp_path):
    stream = Stream(*write_set(tmp_path, [99]), length=1, seed=0)
    rows = stream.read(stream.start(32), ())[1].steps.observation[0, :, 1]
    assert np.histogram(rows, 4, (0, 100))[0].min() > 0


def test_ten_times_the_data_takes_less_than_twice_the_memory(tmp_path):
    def peak(count):
        write_set(tmp_path / str(count), [100] * count, size=1000)
        tracemalloc.start()
        data = load_demonstrations(tmp_path / str(count), held_out=0)
        stream = Stream([*data.training], data.description.spec, length=20)
        cursor = stream.start(2)
        while not stream.finished(cursor):
            cursor, _ = stream.read(cursor, ())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert 800_000 < peak(50) < 2 * peak(5)


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ({"min_score": 2}, "23"),
        ({"min_rating": 1500}, "02"),
        ({"outcome": "win"}, "1"),
        ({"outcome": "win_or_draw", "min_score": 1}, "12"),
    ],
)
def test_filters(tmp_path, flags, kept):
    facts = {"rating": [1500, np.nan, 2000, 900], "outcome": [0, 1, 0, -1], "score": [0, 1, 2, 3]}
    write_set(tmp_path, [2] * 4, **facts)
    data = load_demonstrations(tmp_path, held_out=0, **flags)
    assert "".join(sorted(path.stem for path, _ in data.training)) == kept


def test_damaged_episodes_are_named_counted_and_left_out(tmp_path, capsys):
    paths = [place.path for place in write_set(tmp_path, [3] * 6)[0]]
    paths[0].write_bytes(paths[0].read_bytes()[:100])
    np.savez(paths[1], **dict(np.load(paths[1])) | {"observation": np.zeros((4, 3))})
    np.savez(paths[2], **dict(np.load(paths[2])) | {"legal/action": np.zeros((4, 2), bool)})
    (tmp_path / "episodes" / "._0.npz").write_text("from macOS")
    data = load_demonstrations(tmp_path)
    assert list(data.counts.values()) == [2, 1, 0, 3]
    assert {path for path, _ in (*data.training, *data.held_out)} == {*paths[3:]}
    messages = capsys.readouterr().err
    assert all(f"Skipped {path}" in messages for path in paths[:3])


def test_noise_is_played_and_the_demonstrator_is_imitated(tmp_path):
    flags = ["--game=obtain_diamond", "--observation=pixels", "--episodes=2", "--noise=0.5"]
    summary = record(tmp_path, *flags, "--rating=7")
    stored = episodes(tmp_path)
    slips = np.concatenate([e.action["action"] != e.label["action"] for e in stored])
    assert slips.mean() == pytest.approx(0.5 * 16 / 17, abs=0.12)
    assert (summary["steps"], summary["source"]) == (len(slips), "scripted")
    assert summary["mean_return"] == np.mean([episode.reward.sum() for episode in stored])
    assert (sorted(stored[0].observation), stored[0].rating) == (["inventory", "pixels"], 7)


def test_a_game_for_two_is_recorded_from_the_demonstrators_seat(tmp_path):
    flags = ["--game=tests.toy_games:Opposites", "--demonstrator=random", "--episodes=40"]
    record(tmp_path, *flags)
    outcomes = {(e.action["action"].item(), e.outcome) for e in episodes(tmp_path)}
    assert outcomes == {(action, outcome) for action in (0, 1) for outcome in (-1, 0, 1)}
    assert all(episode.outcome == episode.reward.sum() for episode in episodes(tmp_path))


def test_a_set_is_extended_with_new_games_and_refuses_other_flags(tmp_path, fails):
    flags = ["--game=tests.toy_games:Counter", "--demonstrator=random"]
    record(tmp_path, *flags, "--episodes=2")
    before = contents(tmp_path / "episodes")
    assert record(tmp_path, *flags, "--episodes=4")["episodes"] == 4
    assert before.items() <= contents(tmp_path / "episodes").items()
    assert len({episode.observation[0, 0] for episode in episodes(tmp_path)}) == 4
    assert not any(episode.terminated for episode in episodes(tmp_path))
    assert "contradict" in fails(demonstrate, f"--workdir={tmp_path}", *flags, "--max_repeat=2")

    summary = record(tmp_path / "short", f"--source={tmp_path}", "--max_length=1")
    assert (summary["steps"], summary["frames"], summary["mean_return"]) == (4, 12, 3)


def test_search_records_real_play_that_wins(tmp_path):
    summary = record(
        tmp_path, "--game=catch", "--search_width=16", "--search_depth=6", "--episodes=8"
    )
    assert (summary["win_rate"], summary["steps"]) == (1, 48)
    assert summary["frames"] >= 16 * 48
    for episode in episodes(tmp_path):
        paddle = episode.observation[:, -1].argmax(axis=1)
        assert (paddle[1:] == np.clip(paddle[:-1] + episode.action["action"] - 1, 0, 4)).all()


def test_search_joins_its_stretches_into_one_episode(tmp_path):
    record(tmp_path, "--game=catch", "--search_width=4", "--search_depth=2", "--episodes=4")
    for episode in episodes(tmp_path):
        assert episode.observation[:-1, :-1].sum(axis=2).argmax(axis=1).tolist() == [*range(6)]
        paddle = episode.observation[:-1, -1].argmax(axis=1)
        assert (paddle[1:] == np.clip(paddle[:-1] + episode.action["action"][:-1] - 1, 0, 4)).all()


def test_a_minerl_import_skips_damage_and_takes_the_episode_once_it_is_mended(tmp_path, capsys):
    source = tmp_path / "data"
    write_minerl(source / "MineRLObtainDiamond-v0" / "v1_a-1_0-9", "_")
    write_minerl(source / "MineRLTreechop-v0" / "v1_a-1_0-9", treechop=True)
    broken = write_minerl(source / "MineRLTreechop-v0" / "v3_b-2_0-9", lead=-3)
    summary = record(tmp_path / "set", f"--source={source}")
    assert [summary[n] for n in ("episodes", "skipped_episodes", "steps", "frames")] == [
        2,
        1,
        8,
        24,
    ]
    assert f"Skipped {broken}: recording.mp4 has 10 frames" in capsys.readouterr().err
    shutil.rmtree(broken)
    write_minerl(broken)
    assert record(tmp_path / "set", f"--source={source}")["episodes"] == 3


@pytest.mark.parametrize("observation", ["symbolic", "pixels"])
def test_crafter_is_imported_as_obtain_diamond(tmp_path, observation):
    write_crafter(tmp_path / "dataset" / "20210722T101010-ach05-len00007.npz")
    summary = record(tmp_path / "set", f"--source={tmp_path}", f"--observation={observation}")
    assert (summary["game"], summary["diamond_rate"]) == ("obtain_diamond", 1)
    assert len(episodes(tmp_path / "set")[0].reward) == 5


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "Name a --game"),
        (["--game=catch"], "no scripted player"),
        (["--game=catch", "--demonstrator=random", "--opponent=random"], "one seat"),
        (["--game=CartPole-v1", "--search_width=2"], "saved states"),
        (["--game=pong", "--search_width=2"], "such as ram"),
        (["--game=minerl"], "no Minecraft"),
        (["--source=."], "Found no episodes"),
        (["--source=dataset.zip"], "Unpack"),
        (["--source=.", "--noise=0.1"], "no effect with --source"),
    ],
)
def test_a_mistake_is_explained(tmp_path, monkeypatch, fails, argv, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dataset.zip").touch()
    assert message in fails(demonstrate, *argv)


def test_a_later_format_and_unlike_sets_are_refused(tmp_path, fails):
    write_set(tmp_path / "a", [2])
    write_set(tmp_path / "b", [2], size=3)
    assert "cannot be mixed" in fails(imitate, f"--demonstrations={tmp_path}/a,{tmp_path}/b")
    assert "nothing to imitate" in fails(imitate, f"--demonstrations={tmp_path}/a", "--min_score=1")
    path = tmp_path / "a" / "demonstrations.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": store.FORMAT + 1}))
    assert "upgrade" in fails(imitate, f"--demonstrations={tmp_path}/a")
