"""Reads the statistic z, the races, the result and the MMR from replays of StarCraft II.

A replay holds no observations, which only the game's engine could rebuild. Names are never read.
"""

from pathlib import Path
from typing import Any

from games import extras
from games.episodes import Damaged
from games.strategy import LENGTH, Named, Played

SUFFIX, MAX_BYTES = ".sc2replay", 20_000_000

_WORKERS_AND_SUPPLY = {"SCV", "Probe", "Drone", "SupplyDepot", "Pylon", "Overlord"}
_SUMMONED = (
    *("Larva", "MULE", "AutoTurret", "PointDefenseDrone", "KD8Charge", "Broodling", "Locust"),
    *("Changeling", "InfestedTerran", "InfestorTerran", "CreepTumor", "ParasiticBomb", "Beacon"),
    *("AdeptPhaseShift", "DisruptorPhased", "Interceptor", "OracleStasisTrap", "ForceField"),
    "RavenRepairDrone",
)
_COSMETIC = ("Spray", "RewardDance", "GameHeart")
_EFFECTS = {
    *("ScannerSweep", "TacticalNukeStrike", "LiberatorAGTarget", "PsionicStorm"),
    *("GuardianShield", "TemporalField", "BlindingCloud", "RavagerCorrosiveBile"),
}
_RESULTS = {"Win": "win", "Loss": "loss", "Tie": "draw"}


def read(path: Path) -> list[Played]:
    """Both sides of a game for two. Raises `Damaged` for any other file."""
    sc2reader = extras.load("sc2reader", "starcraft", "Reading a replay")
    if path.stat().st_size > MAX_BYTES:
        raise Damaged(f"it is over {MAX_BYTES:,} bytes, the limit")
    with path.open("rb") as file:  # sc2reader would fetch a string that looks like an address
        try:
            replay = sc2reader.load_replay(file, load_level=4)
        except Exception as error:  # its message may quote the file, names and all
            raise Damaged(f"sc2reader cannot read it ({type(error).__name__})") from None
    if len(replay.players) != 2:
        raise Damaged(f"it has {len(replay.players)} players, not 2")
    if not replay.tracker_events:
        raise Damaged("it has no tracker events, which came with version 2.0.8")
    return [_played(replay, player) for player in replay.players]


def _played(replay: Any, player: Any) -> Played:
    """A building or a warp-in counts when it is begun, and any other unit when it is finished."""
    made, upgrades = [], set()
    for event in (event for event in replay.tracker_events if event.frame):
        if event.name in ("UnitInitEvent", "UnitBornEvent") and event.control_pid == player.pid:
            real = not (event.unit and event.unit.hallucinated)
            if real and not event.unit_type_name.startswith(_SUMMONED):
                placed = event.unit and event.unit.is_building
                made.append((event.unit_type_name, *(event.location if placed else (None, None))))
        elif event.name == "UpgradeCompleteEvent" and event.pid == player.pid:
            upgrades.add(event.upgrade_type_name)
    z = Named(
        order=[each for each in made if each[0] not in _WORKERS_AND_SUPPLY][:LENGTH],
        built=sorted({kind for kind, *_ in made}),
        upgrades=sorted(name for name in upgrades if not name.startswith(_COSMETIC)),
        effects=sorted(_EFFECTS & {getattr(event, "ability_name", "") for event in player.events}),
    )
    rating = (getattr(player, "init_data", None) or {}).get("scaled_rating") or 0
    result = _RESULTS.get(player.result, "unknown")
    return Played(player.play_race.lower(), result, rating if rating > 0 else None, z)
