"""The statistic z, against a textbook edit distance and against real replays."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import strategy as script
from games import starcraft, strategy

ORDERS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), max_size=20)


def rows(order):
    array = np.zeros((strategy.LENGTH, 5), np.float32)
    for row, (kind, x, y) in zip(array, order, strict=False):
        row[kind], row[3:] = 1, np.array([x, y]) / strategy.MAP_UNIT
    return array


def textbook(first, second):
    table = np.add.outer(np.arange(len(first) + 1.0), np.arange(len(second) + 1))
    for i, j in np.ndindex(len(first), len(second)):
        (kind, x, y), (other, u, v) = first[i], second[j]
        change = 0.8 * min(((x - u) ** 2 + (y - v) ** 2) / 36, 1) if kind == other else 1
        table[i + 1, j + 1] = min(table[i, j] + change, table[i, j + 1] + 1, table[i + 1, j] + 1)
    return table[-1, -1]


@given(ORDERS, ORDERS)
def test_the_edit_distance_is_the_textbook_one(first, second):
    found = strategy.edit_distance(rows(first), rows(second))
    assert found == pytest.approx(textbook(first, second), abs=1e-4)


def test_all_of_z_is_dropped_a_tenth_of_the_time():
    grid = (np.indices((10, 10)).reshape(2, -1) + 0.5) / 10
    kept = strategy.thinned({"order": np.ones(100), "built": np.ones(100)}, grid)
    assert (kept["order"].mean(), kept["built"].mean()) == (0.8, 0.5)
    assert (kept["order"] + kept["built"] == 0).mean() == 0.1


@pytest.fixture
def replays():
    folder = Path(__file__).parents[3] / "shared" / "data" / "sc2_replays"
    if not folder.is_dir():
        pytest.skip("the ladder replays are not beside the checkout")
    return folder


def test_ladder_replays_give_race_result_mmr_and_z_but_no_name(replays, tmp_path):
    sc2reader = pytest.importorskip("sc2reader")
    players = script.run(script.Config(sources=str(replays), workdir=tmp_path))["players"]
    openings = [" ".join(kind for kind, *_ in p["z"]["order"][:5]) for p in players]
    assert [(p["race"], p["result"], p["rating"]) for p in players] == [
        ("protoss", "loss", 4045),
        ("terran", "win", 4176),
        ("terran", "loss", 4176),
        ("zerg", "win", 3992),
    ]
    assert openings == [
        "Gateway Assimilator CyberneticsCore Nexus Assimilator",
        "Barracks Refinery EngineeringBay CommandCenter Reaper",
        "Barracks Refinery CommandCenter Reaper Factory",
        "Extractor SpawningPool Extractor Hatchery Zergling",
    ]
    z = players[1]["z"]
    assert (len(z["order"]), z["order"][0]) == (20, ("Barracks", 49, 49))
    assert "Stimpack" in z["upgrades"]
    assert "ScannerSweep" in z["effects"]
    assert not {"MULE", "SprayTerran"} & {*z["built"], *z["upgrades"]}

    stored = (tmp_path / "summary.json").read_text()
    assert len(json.loads(stored)["players"]) == 4
    games = [sc2reader.load_replay(str(path), load_level=2) for path in replays.glob("*.SC2Replay")]
    leaks = sum(player.name in stored for game in games for player in game.players)
    assert leaks == 0
    assert len(script.run(script.Config(sources=str(replays), min_rating=4100))["players"]) == 2


def test_a_damaged_replay_is_named_and_skipped(replays, tmp_path, capsys):
    whole = next(replays.glob("TvZ*")).read_bytes()
    (tmp_path / "cut.SC2Replay").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "whole.sc2replay").write_bytes(whole)
    summary = script.run(script.Config(sources=str(tmp_path)))
    assert (summary["games"], summary["skipped"]) == (1, 1)
    assert "cut.SC2Replay: sc2reader cannot read it" in capsys.readouterr().err


def test_what_is_no_replay_is_refused(tmp_path, fails, monkeypatch):
    assert "no .SC2Replay file" in fails(script, tmp_path)
    (tmp_path / "a.SC2Replay").write_text("not a replay")
    assert "cannot read it" in fails(script, tmp_path)
    monkeypatch.setattr(starcraft, "MAX_BYTES", 5)
    assert "the limit" in fails(script, tmp_path)
