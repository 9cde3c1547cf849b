"""Reads the statistic z, the races, the result and the MMR from replays of StarCraft II.

A replay holds no observations, which only the game's engine could rebuild. No text that a
player wrote or chose leaves this module, whether in a result, a log or an error.
"""

import contextlib
import io
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from games.episodes import Damaged
from games.outside import extras
from games.strategy import LENGTH, Named, Played

SUFFIX, MAX_BYTES = ".sc2replay", 20_000_000

_WORKERS_AND_SUPPLY = {"SCV", "Probe", "Drone", "SupplyDepot", "Pylon", "Overlord"}
_SUMMONED = (
    *("Larva", "MULE", "AutoTurret", "PointDefenseDrone", "KD8Charge", "Broodling", "Locust"),
    *("Changeling", "InfestedTerran", "InfestorTerran", "CreepTumor", "ParasiticBomb", "Beacon"),
    *("AdeptPhaseShift", "DisruptorPhased", "Interceptor", "OracleStasisTrap", "ForceField"),
    "RavenRepairDrone",
)
# Most morphs only change a unit's type, but Archons and Banelings are also tracked as new units.
_MORPHS = {
    *("Archon", "Baneling", "BanelingCocoon", "Ravager", "RavagerCocoon", "LurkerMP"),
    *("LurkerMPEgg", "BroodLord", "BroodLordCocoon", "Overseer", "OverlordCocoon"),
}
_COSMETIC = ("Spray", "RewardDance", "GameHeart")
_EFFECTS = {
    *("ScannerSweep", "TacticalNukeStrike", "LiberatorAGTarget", "PsionicStorm"),
    *("GuardianShield", "TemporalField", "BlindingCloud", "RavagerCorrosiveBile"),
}
_RESULTS = {1: "win", 2: "loss", 3: "draw"}
_RACES = {"Terr": "terran", "Prot": "protoss", "Zerg": "zerg"}
_RACE_OF_WORKER = {"SCV": "terran", "Probe": "protoss", "Drone": "zerg"}
_FIRST_TRACKED_BUILD = 25446  # version 2.0.8


def read(path: Path) -> list[Played]:
    """Both sides of a game for two. Raises `Damaged` for any other file."""
    sc2reader = extras.load("sc2reader", "starcraft", "Reading a replay")
    try:
        with path.open("rb") as file:  # sc2reader would fetch a string that looks like an address
            content = file.read(MAX_BYTES + 1)
    except OSError as error:  # its message has the file's name, which often has the players'
        raise Damaged(f"it cannot be opened ({error.strerror})") from None
    if len(content) > MAX_BYTES:
        raise Damaged(f"it is over {MAX_BYTES:,} bytes, the limit")
    try:
        with _silenced("sc2reader"):
            replay = sc2reader.load_replay(io.BytesIO(content), load_level=4)
    except Exception as error:  # its message may quote the file, names and all
        raise Damaged(f"sc2reader cannot read it ({type(error).__name__})") from None
    if len(replay.players) != 2:
        raise Damaged(f"it has {len(replay.players)} players, not 2")
    metadata = _metadata(replay)
    return [_played(replay, player, metadata.get(player.pid, {})) for player in replay.players]


@contextlib.contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Turns a library's log off. sc2reader's names a player at each command that it cannot read."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _metadata(replay: Any) -> dict[int, dict[str, Any]]:
    """Each player's entry in the file that newer clients add, which is the same in any language."""
    try:
        players = json.loads(replay.archive.read_file("replay.gamemetadata.json"))["Players"]
        return {entry["PlayerID"]: entry for entry in players}
    except Exception:  # the file is optional, and mpyq has no error type of its own for damage
        return {}


def _played(replay: Any, player: Any, metadata: dict[str, Any]) -> Played:
    # The result is read from its code, because sc2reader knows no tie.
    result = _RESULTS.get(player.detail_data["result"], "unknown")
    # A computer has no `init_data`, and an unranked player's rating is missing or negative.
    ratings = (getattr(player, "init_data", None) or {}).get("scaled_rating"), metadata.get("MMR")
    rating = next((x for x in ratings if isinstance(x, int | float) and x > 0), None)
    return Played(_race(replay, player, metadata), result, rating, *_statistic(replay, player))


def _race(replay: Any, player: Any, metadata: dict[str, Any]) -> str:
    """sc2reader's `play_race` is in the client's language, of which it translates only some."""
    units = (event.unit_type_name for event in _new_units(replay, player))
    words = metadata.get("AssignedRace"), player.play_race, player.pick_race
    clues = [*map(_RACE_OF_WORKER.get, units), *(_RACES.get(str(word)[:4]) for word in words)]
    return next(filter(None, clues), "unknown")


def _new_units(replay: Any, player: Any) -> list[Any]:
    """A building or a warp-in appears when it is begun, and any other unit when it is finished."""
    return [
        event
        for event in replay.tracker_events
        if event.name in ("UnitInitEvent", "UnitBornEvent") and event.control_pid == player.pid
    ]


def _statistic(replay: Any, player: Any) -> tuple[Named | None, str | None]:
    """The player's z, and the reason if all or part of it is missing."""
    if not replay.tracker_events:
        old = replay.build < _FIRST_TRACKED_BUILD
        cause = "came with version 2.0.8" if old else "this copy of the replay leaves out"
        return None, f"There is no z, because it is read from tracker events, which {cause}."
    made = []
    for event in _new_units(replay, player):
        kind, unit = event.unit_type_name, event.unit
        real = event.frame and not (unit and unit.hallucinated)
        if real and not kind.startswith(_SUMMONED) and kind not in _MORPHS:
            made.append((kind, *(event.location if unit and unit.is_building else (None, None))))
    upgrades = {
        event.upgrade_type_name
        for event in replay.tracker_events
        if event.frame and event.name == "UpgradeCompleteEvent" and event.pid == player.pid
    }
    z = Named(
        order=[each for each in made if each[0] not in _WORKERS_AND_SUPPLY][:LENGTH],
        built=sorted({kind for kind, *_ in made}),
        upgrades=sorted(name for name in upgrades if not name.startswith(_COSMETIC)),
        effects=[],
    )
    # For some versions sc2reader numbers the abilities wrongly, and reads a Probe's training as a
    # Psionic Storm. The sign of it is that most buildings have no command that ordered them.
    commands = {getattr(event, "ability_name", "") for event in player.events}
    orders = {f"Build{kind}" for kind, x, _ in made if x is not None}
    if 2 * len(orders & commands) < len(orders):
        return z, "The effects are left out, because the player's commands cannot be read."
    return z._replace(effects=sorted(_EFFECTS & commands)), None
