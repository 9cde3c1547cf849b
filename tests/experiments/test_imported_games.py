"""From files of PGN to a set of demonstrations, to an agent, and to a match from its openings."""

import bz2
import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
from agents import symmetry
from experiments import demonstrate, evaluate, imitate, runs
from experiments.data import load_demonstrations
from experiments.data.demonstrations import records, store
from experiments.data.demonstrations.stream import Stream
from experiments.evaluation import matches
from tests.experiments.runs import contents
from tests.recordings import othello_pgn, random_othello

GAME = "pgx_othello"
PLAYED = [random_othello(seed) for seed in range(6)]
TEXT = "".join(
    othello_pgn(moves, BlackElo=1000 + i, Site="Århus") for i, (moves, _) in enumerate(PLAYED)
)
WTHOR = Path(__file__).parents[3] / "shared" / "data" / "othello" / "wthor_2023.pgn.gz"


@pytest.fixture(autouse=True, scope="module")
def _small_files():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records.Importer, "_size", 4)
        yield


def imported(source, workdir, **flags):
    config = demonstrate.Config(game=GAME, source=str(source), workdir=str(workdir), **flags)
    return demonstrate.run(config)


def digest(folder):
    return store.digest(store.paths(folder))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    (folder / "games.pgn").write_text(TEXT, "utf-8")
    imported(folder / "games.pgn", folder / "set")
    return folder / "set"


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("readme.txt", "About Ada Quill")
        archive.writestr("__MACOSX/._games.pgn", "from macOS")
        archive.writestr("2023/GAMES.PGN.gz", gzip.compress(data))
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:xz") as archive:
        (member := tarfile.TarInfo("a/games.pgn")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.pgn", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.PGN", TEXT.encode("utf-16")),
        ("a.pgn", TEXT.replace("\n", "\r").encode("cp1252")),
        ("a.pgn", (TEXT.replace("[Event", "\ufeff[Event") + "\x1a").encode()),
        ("a.pgn.bz2", bz2.compress(TEXT.encode())),
        ("a.zip", zipped(TEXT.encode())),
        ("a.tar.xz", tarred(TEXT.encode())),
    ],
    ids=["windows", "utf-16", "old", "joined", "bz2", "zip", "tar"],
)
def test_any_packing_gives_the_clean_files_set(tmp_path, clean, name, data, in_folder):
    (path := tmp_path / "source" / "deep" / name).parent.mkdir(parents=True)
    path.write_bytes(data)
    summary = imported(path.parents[1] if in_folder else path, tmp_path / "set")
    assert (summary["games"], summary["episodes"], summary["left_out"]) == (6, 12, {})
    assert digest(tmp_path / "set") == digest(clean)


def test_flaws_are_counted_and_nobody_is_named(tmp_path, capsys):
    (source := tmp_path / "source").mkdir()
    (source / "Quill-Reed.pgn").write_text(othello_pgn([0]) + TEXT + othello_pgn([37, 0]))
    (source / "Reed-Quill.pgn.gz").write_bytes(gzip.compress(TEXT.encode())[:30])
    summary = imported(source, tmp_path / "set")
    assert summary["left_out"] == {"an illegal move": 2, "damaged file": 1}
    said = "".join(capsys.readouterr())
    assert "2 for an illegal move" in said
    stored = "".join(path.read_text() for path in (tmp_path / "set").glob("*.*"))
    assert "Quill" not in said + stored


def test_a_finished_import_stays_and_another_source_is_refused(tmp_path, fails):
    (source := tmp_path / "a.pgn").write_text(TEXT)
    summary = imported(source, folder := tmp_path / "set", max_games=5)
    assert (summary["games"], summary["has_more"]) == (5, True)
    before, flags = contents(folder), [f"--flagfile={folder / 'flags.cfg'}"]
    assert imported(source, folder, max_games=5) == summary
    source.write_text(TEXT.replace("1000", "2000"))
    assert "files of --source" in fails(demonstrate, *flags)
    assert contents(folder) == before
    source.write_text(othello_pgn([37, 43]))
    assert imported(source, folder, max_games=5, resume_anyway=True)["episodes"] == 2
    shutil.rmtree(folder / "episodes")
    source.write_text(TEXT)
    assert imported(source, folder)["episodes"] == 12


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--game=connect_four"], "not for connect_four"),
        (["--game=go_9x9"], "1 for damaged file"),
        ([f"--game={GAME}", "--noise=0.1"], "--noise has no effect"),
        ([f"--game={GAME}", "--source=nowhere"], "no file of PGN at nowhere"),
        ([], "name the --game"),
        (["--max_games=5"], "--max_games is for PGN or SGF"),
    ],
)
def test_a_mistake_is_explained(tmp_path, clean, fails, flags, message):
    source = f"--source={clean.parent / 'games.pgn'}"
    assert message in fails(demonstrate, source, f"--workdir={tmp_path}", *flags)


def test_filters_choose_seats_and_a_game_is_held_out_whole(clean):
    data = load_demonstrations(clean, held_out=0, min_rating=1004)
    assert sorted(place.name for place in data.training) == [
        "games_000001.npz",
        "games_000001.npz:2",
    ]
    wins = load_demonstrations(clean, held_out=0, outcome="win").training
    assert len(wins) == sum(result != 0 for _, result in PLAYED)
    unseen = load_demonstrations(clean, held_out=1 / 3).held_out
    assert (len(unseen), len({(path, number // 2) for path, number in unseen})) == (4, 2)


@given(st.integers(0, 7))
def test_a_turned_batch_keeps_its_labels_legal_and_its_passes_unlabelled(clean, seed):
    data = load_demonstrations(clean, held_out=0)
    stream = Stream([*data.training], data.spec, length=40, seed=seed)
    _, plain = stream.read(stream.start(12), ())
    turned = symmetry.reflect(plain, games.make(GAME).symmetries, jax.random.key(seed))
    before, after = plain.action["action"], np.asarray(turned.action["action"])
    np.testing.assert_array_equal(before < 0, after < 0)
    assert (before != after).any()
    assert np.take_along_axis(turned.legal["action"], after[..., None], 2)[after >= 0].all()


@pytest.mark.long
def test_imitation_learns_the_moves_and_the_outcomes_of_both_seats(tmp_path, clean, fails):
    flags = {"demonstrations": (str(clean),), "workdir": str(tmp_path), "torso": "mlp", "width": 64}
    flags |= {"held_out": 0, "episodes": 0, "clip_seconds": 0, "learning_rate": 0.01}
    imitate.run(imitate.Config(**flags, epochs=60, batch_size=12, augment=False))
    agent = runs.load_agent(tmp_path)
    episodes = [x for path in store.paths(clean) for x in store.read(path, agent.spec)]
    right = []
    for episode in episodes:
        decision, _ = agent.assess(episode.observation, (), episode.legal)
        assert np.mean(decision.value[10:-1]) == pytest.approx(episode.outcome, abs=0.3)
        label = episode.label["action"]
        right += (decision.logits["action"].argmax(axis=1)[:-1] == label)[label >= 0].tolist()
    found = evaluate.run(evaluate.Config(agent=str(tmp_path), demonstrations=(str(clean),)))
    assert found["prediction"]["accuracy_action"] == pytest.approx(np.mean(right))
    assert np.mean(right) > 0.8
    assert "no LSTM" in fails(imitate, f"--demonstrations={clean}", "--lstm=4", "--torso=mlp")


def test_an_unknown_outcome_teaches_no_value():
    steps = games.TimeStep(None, None, *[np.zeros((3, 1), bool)] * 2, {}, np.ones((3, 1), bool), 0)
    steps = steps._replace(legal={"a": np.ones((3, 1, 2), bool)})
    outcome = np.float32([[1], [np.nan], [1]])
    unroll = agents.Unroll(steps, {"a": np.zeros((2, 1), int)}, None, outcome, (), None)

    def loss(value):
        output = agents.Output({"a": np.zeros((3, 1, 2))}, value)
        return agents.Imitation(value_weight=2)(output, unroll, None)[0]

    assert jax.grad(loss)(np.zeros((3, 1), "f4")).ravel().tolist() == [-2, 0, 0]


@pytest.mark.long
def test_each_opening_of_a_book_is_played_from_both_seats(tmp_path, fails):
    (source := tmp_path / "book.pgn").write_text(
        othello_pgn([0] * 9) + othello_pgn([37]) + TEXT * 2
    )
    book = records.Importer(source, game := games.make(GAME)).openings(4, 3)
    assert book.tolist() == [moves[:4] for moves, _ in PLAYED[:3]]
    with matches.Engine(game, 6, opening_moves=book) as engine:
        for _ in zip(range(5), engine.moments(None, None, 0), strict=False):
            begun = [moves[:4] for moves in engine.situation.moves]
    assert begun == book.repeat(2, axis=0).tolist()
    flags = ["--agent=random", f"--game={GAME}", f"--openings={source}", "--opening_moves=4"]
    assert "has 6 different openings" in fails(evaluate, *flags, "--episodes=14")


@pytest.mark.long
def test_the_shipped_agent_predicts_tournament_games_and_beats_grhinos_first_level(tmp_path):
    program = shutil.which("gtp-rhino", path="/usr/games") or pytest.skip("no GRhino")
    flags = {"agent": "othello_supervised", "greedy": True, "episodes": 16}
    if WTHOR.exists():
        assert imported(WTHOR, tmp_path, max_games=100)["left_out"] == {}
        flags |= {"demonstrations": (str(tmp_path),), "openings": str(WTHOR), "opening_moves": 8}
    found = evaluate.run(evaluate.Config(**flags, opponent=f"gtp:{program} --book=0 --level=1"))
    assert found["win_rate"] > 0.5
    assert found["steps"] > 16 * 55
    assert not WTHOR.exists() or found["prediction"]["accuracy_action"] > 0.57
