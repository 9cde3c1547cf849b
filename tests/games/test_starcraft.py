"""Replays of StarCraft II: real ones, and made-up games in the form that sc2reader gives."""

import importlib
import json
import logging
from pathlib import Path
from types import SimpleNamespace

import pytest

from experiments import strategy as script
from games.strategy import starcraft

sc2reader = pytest.importorskip("sc2reader")

NAME = "Nickname"
LOG = importlib.import_module("sc2reader.engine.plugins").ContextLoader.logger


def outcomes(players):
    return [(player["race"], player["result"], player["rating"]) for player in players]


@pytest.fixture(scope="module")
def replays():
    folder = Path(__file__).parents[3] / "shared" / "data" / "sc2_replays"
    if not folder.is_dir():
        pytest.skip("the ladder replays are not beside the checkout")
    return folder


@pytest.fixture
def real(replays):
    return lambda name: script.run(script.Config(sources=replays / f"{name}.SC2Replay"))["players"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("PvT_proxima_3.15", [("protoss", "loss", 4045), ("terran", "win", 4176)]),
        ("TvZ_odyssey_3.15", [("terran", "loss", 4176), ("zerg", "win", 3992)]),
        ("PvT_russian_4.10", [("protoss", "win", 3696), ("terran", "loss", 3974)]),
        ("TvP_metadata_3.12", [("terran", "win", 3403), ("protoss", "loss", 3384)]),
        ("TvP_untracked_4.1", [("terran", "loss", 3825), ("protoss", "win", 3432)]),
    ],
)
def test_ladder_replays_give_race_result_and_mmr(real, name, expected):
    assert outcomes(real(name)) == expected


def test_ladder_replays_give_z(real):
    protoss, terran, _, zerg = zs = [
        player["z"] for player in real("PvT_proxima_3.15") + real("TvZ_odyssey_3.15")
    ]
    assert [" ".join(kind for kind, *_ in z["order"][:6]) for z in zs] == [
        "Gateway Assimilator CyberneticsCore Nexus Assimilator TwilightCouncil",
        "Barracks Refinery EngineeringBay CommandCenter Reaper Marine",
        "Barracks Refinery CommandCenter Reaper Factory Marine",
        "Extractor SpawningPool Extractor Hatchery Zergling Zergling",
    ]
    assert (len(terran["order"]), terran["order"][0]) == (20, ("Barracks", 49, 49))
    assert "Stimpack" in terran["upgrades"]
    assert "ScannerSweep" in terran["effects"]
    assert not {"MULE", "SprayTerran"} & {*terran["built"], *terran["upgrades"]}
    assert {"HighTemplar", "Archon"} & {*protoss["built"]} == {"HighTemplar"}
    assert (protoss["effects"], zerg["effects"]) == (["PsionicStorm"], ["RavagerCorrosiveBile"])


def test_ladder_replays_say_why_a_part_of_z_is_missing(real):
    for player in real("TvP_untracked_4.1"):
        assert player["z"] is None
        assert "this copy of the replay leaves out" in player["note"]
    _, protoss = real("TvP_metadata_3.12")
    assert "HighTemplar" not in protoss["z"]["built"]
    assert protoss["z"]["effects"] == []
    assert "effects are left out" in protoss["note"]


def test_no_name_of_a_ladder_replay_reaches_any_output(replays, tmp_path, capfd, caplog):
    caplog.set_level(logging.DEBUG)
    script.main([str(replays), f"--workdir={tmp_path}"])
    stored = (tmp_path / "summary.json").read_text()
    output = "".join([*capfd.readouterr(), caplog.text, stored])
    caplog.clear()  # so that a failure's report shows no name either
    games = [sc2reader.load_replay(str(path), load_level=2) for path in replays.glob("*.SC2Replay")]
    names = {player.name for game in games for player in game.players if player.name}
    leaks = sum(name in output or json.dumps(name)[1:-1] in output for name in names)
    any_names, players = bool(names), len(json.loads(stored)["players"])
    assert (any_names, players, leaks) == (True, 10, 0)


def test_a_replay_that_is_cut_short_is_skipped(replays, tmp_path, capsys):
    whole = next(replays.glob("TvZ*")).read_bytes()
    (tmp_path / "cut.SC2Replay").write_bytes(whole[:20_000])
    (tmp_path / "whole.sc2replay").write_bytes(whole)
    summary = script.run(script.Config(sources=tmp_path, min_rating=4100))
    assert (summary["games"], summary["skipped"], len(summary["players"])) == (1, 1, 1)
    assert "game 0 (20000 bytes): sc2reader cannot read it" in capsys.readouterr().err


def unit(kind, frame=1, building=False, pid=1):
    return SimpleNamespace(
        name="UnitInitEvent" if building else "UnitBornEvent",
        frame=frame,
        control_pid=pid,
        unit_type_name=kind,
        location=(3, 4),
        unit=SimpleNamespace(hallucinated=False, is_building=building),
    )


def side(pid, result=1, race="Zerg", picked="Random", rating=None, commands=()):
    return SimpleNamespace(
        pid=pid,
        name=NAME,
        play_race=race,
        pick_race=picked,
        detail_data={"result": result},
        init_data={"scaled_rating": rating},
        events=[SimpleNamespace(ability_name=command) for command in commands],
    )


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    """Runs the script on one file, for which sc2reader logs a name and returns the given game."""

    def run(*sides, events=(), metadata=None, build=60_000):
        def load(file, load_level):
            LOG.error(f"{NAME}: missing ability")
            return SimpleNamespace(
                players=sides or [side(1), side(2)],
                tracker_events=events,
                build=build,
                archive=SimpleNamespace(read_file={"replay.gamemetadata.json": metadata}.get),
            )

        monkeypatch.setattr(sc2reader, "load_replay", load)
        (tmp_path / f"{NAME}.SC2Replay").touch()
        return script.run(script.Config(sources=tmp_path))["players"]

    return run


def test_the_metadata_gives_what_the_other_files_lack(made_up):
    entries = [
        {"PlayerID": 2, "AssignedRace": "Terr", "MMR": -36400},
        {"PlayerID": 1, "AssignedRace": "Prot", "MMR": 3000},
    ]
    sides = side(1, 1, "Протоссы"), side(2, 2, "Терраны", rating=-36400)
    players = made_up(*sides, metadata=json.dumps({"Players": entries}).encode())
    assert outcomes(players) == [("protoss", "win", 3000), ("terran", "loss", None)]


@pytest.mark.parametrize("metadata", [None, b"{", b"[]"])
def test_without_metadata_a_race_follows_from_the_workers_or_the_lobby(made_up, metadata):
    sides = side(1, 3, "Зерги", rating=2500), side(2, 3, "Терраны", picked="Terran")
    players = made_up(*sides, events=[unit("Drone", frame=0)], metadata=metadata)
    assert outcomes(players) == [("zerg", "draw", 2500), ("terran", "draw", None)]
    assert outcomes(made_up(side(1, 0, NAME), side(2)))[0] == ("unknown", "unknown", None)


def test_morphs_and_summoned_units_do_not_count(made_up):
    kinds = ["Drone", "Zergling", "BanelingCocoon", "Baneling", "Archon", "Broodling"]
    events = [unit("Hatchery", 0, True), unit("BanelingNest", 1, True), *map(unit, kinds)]
    z = made_up(events=[*events, unit("Marine", pid=2)])[0]["z"]
    assert z["order"] == [("BanelingNest", 3, 4), ("Zergling", None, None)]
    assert z["built"] == ["BanelingNest", "Drone", "Zergling"]


def test_effects_count_only_if_the_commands_explain_the_buildings(made_up):
    right, wrong = made_up(
        side(1, commands=["BuildGateway", "PsionicStorm"]),
        side(2, commands=["LandBarracks", "PsionicStorm"]),
        events=[unit("Gateway", building=True, pid=pid) for pid in (1, 2)],
    )
    assert (right["z"]["effects"], right["note"]) == (["PsionicStorm"], None)
    assert wrong["z"]["effects"] == []
    assert "effects are left out" in wrong["note"]


@pytest.mark.parametrize(("build", "cause"), [(24_944, "2.0.8"), (60_604, "this copy")])
def test_a_game_without_tracker_events_has_no_z_and_says_why(made_up, build, cause):
    player, _ = made_up(build=build)
    assert player["z"] is None
    assert cause in player["note"]


def test_the_log_of_sc2reader_is_off_only_while_a_replay_is_read(made_up, caplog):
    made_up()
    LOG.error("later")
    assert caplog.messages == ["later"]


def test_what_is_no_replay_is_refused_without_its_name(tmp_path, fails, monkeypatch):
    assert "no .SC2Replay file" in fails(script, tmp_path)
    (tmp_path / f"{NAME} 1.SC2Replay").write_text("not a replay")
    (tmp_path / f"{NAME} 2.SC2Replay").symlink_to("gone")
    message = fails(script, tmp_path)
    assert "game 0 (12 bytes): sc2reader cannot read it" in message
    assert "game 1: it cannot be opened" in message
    assert NAME not in message
    monkeypatch.setattr(starcraft, "MAX_BYTES", 5)
    assert "the limit" in fails(script, tmp_path)
