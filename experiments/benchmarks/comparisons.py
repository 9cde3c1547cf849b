"""What is timed beside what. Ours and the peer take turns, and a ratio is the median of rounds."""

import dataclasses
import functools
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from experiments import reinforce
from experiments.benchmarks import (
    alphastar_speed,
    combat_speed,
    fused_ppo,
    fused_speed,
    league_speed,
    match_speed,
    microrts_speed,
    n64_speed,
    neural_speed,
    start_speed,
    training_speed,
)
from experiments.flags import flagfile, parsing
from experiments.flags.options import Options, option
from experiments.flags.script import Summary
from games.ministar.units import RACES


class _Race(NamedTuple):
    """Our training beside a peer, for this many iterations a round."""

    flagfile: str
    observation: str
    peer: str
    iterations: int


_RACES = {
    "envpool": _Race("ice_hockey.cfg", "features", "envpool", 12),
    "detector": _Race("ice_hockey.cfg", "detector", "envpool", 12),
    "features": _Race("ice_hockey.cfg", "features", "sb3", 12),
    "features_sb3_defaults": _Race("ice_hockey.cfg", "features", "sb3_defaults", 6),
    "pixels": _Race("atari_pixels.cfg", "pixels", "sb3", 3),
}
# These have no peer to run, so their ratio is to a fixed pace: (timer, its length, pace, source).
_PACES = {
    "league": (league_speed.games_per_second, 100, 1000.0, "a game a millisecond"),
    "matrix_game": (league_speed.iterations_per_second, 100, 4.0, "P-PSRO's script, as reported"),
}
_LEAGUES = ("mho", "alphastar")
NAMES: tuple[str, ...] = ("losses", *_RACES, *_PACES, "ministar", "league_training", "league_size")
NAMES += ("minicraft", "minicraft_league", "microrts", "alphastar_small", "alphastar_paper", "n64")
NAMES += ("fused", "evaluation", "help", "first_progress")
# The optional library that a benchmark needs.
NEEDS = {name: "stable_baselines3" for name, race in _RACES.items() if race.peer != "envpool"}
NEEDS |= {"ministar": "jaxmarl", "microrts": "jpype", "n64": "stable_retro", "fused": "pgx"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Turns(Options):
    """How long each side is timed."""

    rounds: int = option(3, "Each side has so many turns.", low=1, high=100)
    length: float = option(1.0, "A turn's length is multiplied by this.", low=0.001, high=100)
    seed: int = option(0, "The games and the networks come from this seed.", low=0, high=2**31 - 1)


def measure(name: str, config: Turns) -> Summary:
    """One of `NAMES`: the `peer` and the `ratio`, and under `each` any parts that it has."""
    if name in _PACES:
        return _paced(config, *_PACES[name])
    return _training(config, _RACES[name]) if name in _RACES else _OTHERS[name](config)


def _losses(config: Turns) -> Summary:
    """The geometric mean of the ratios of all the losses."""
    from experiments.benchmarks import loss_speed

    rate = functools.partial(loss_speed.calls_per_second, seconds=0.3 * config.length)
    each = {
        name: _compare(functools.partial(rate, ours), functools.partial(rate, rlax), config.rounds)
        for name, (ours, rlax) in loss_speed.cases().items()
    }
    ratio = statistics.geometric_mean(result["ratio"] for result in each.values())
    return {"peer": "rlax", "ratio": ratio, "each": each}


def _ministar(config: Turns) -> Summary:
    """The ratio is that of the slowest race."""
    steps = max(round(400 * config.length), 1)
    peer = combat_speed.smax(steps, config.seed)
    each = {
        race: _compare(
            combat_speed.ours(f"ministar_{race}", steps, config.seed), peer, config.rounds
        )
        for race in RACES
    }
    worst = _worst(each)
    return {"peer": "JaxMARL's SMAX", "steps_per_second": worst["ours"]} | worst


def _minicraft(config: Turns) -> Summary:
    steps = max(round(100 * config.length), 1)
    ours, peer = (combat_speed.ours(name, steps, config.seed) for name in ("minicraft", "ministar"))
    result = _compare(ours, peer, config.rounds)
    return {"peer": "MiniStar", "steps_per_second": result["ours"]} | result


def _minicraft_league(config: Turns) -> Summary:
    steps, rounds = (max(round(count * config.length), 1) for count in (100, 4))
    ours = functools.partial(neural_speed.on_minicraft, rounds, config.seed)
    peer = combat_speed.ours("minicraft", steps, config.seed)
    return {"peer": "the game alone"} | _compare(ours, peer, config.rounds)


def _microrts(config: Turns) -> Summary:
    """Both speeds are ticks per second."""
    recording = microrts_speed.record(max(round(200 * config.length), 1), config.seed)
    timers = (microrts_speed.ours, microrts_speed.vector_client)
    ours, peer = (functools.partial(timer, recording) for timer in timers)
    peer()  # Java compiles it meanwhile, as it did ours during the recording
    return {"peer": "the engine's vector client"} | _compare(ours, peer, config.rounds)


def _alphastar(timers: Callable[..., Any], repeats: int, config: Turns) -> Summary:
    ours, peer, size = timers(max(round(repeats * config.length), 1), config.seed)
    result = _compare(ours, peer, config.rounds)
    figures = {"steps_per_second": result["ours"], "parameters": size}
    return {"peer": "its forward pass"} | figures | result


def _n64(config: Turns) -> Summary:
    """The ratio is to stable-retro's environment. All speeds are frames per second."""
    steps = max(round(1500 * config.length), 1)
    ours = functools.partial(n64_speed.wrapped, steps, config.seed)
    retro_env = functools.partial(n64_speed.retro_env, max(steps // 10, 1))
    each = {
        "retro_env": _compare(ours, retro_env, config.rounds),
        "bare_core": _compare(ours, lambda: n64_speed.bare(steps, config.seed), config.rounds),
        "two_workers": _compare(lambda: ours(workers=2), ours, config.rounds),
    }
    return {"peer": "stable-retro's RetroEnv"} | each["retro_env"] | {"each": each}


def _league_training(config: Turns) -> Summary:
    rounds = max(round(12 * config.length), 1)
    peer = functools.partial(neural_speed.plain, rounds, config.seed)
    each = {}
    for method in _LEAGUES:
        ours = functools.partial(neural_speed.in_league, method, rounds, config.seed)
        each[method] = _compare(ours, peer, config.rounds)
    return {"peer": "plain self-play"} | _worst(each)


def _league_size(config: Turns) -> Summary:
    """The ratio is that of AlphaStar's league. `reads` is the most in any of some rounds."""
    rounds, each = max(round(8 * config.length), 1), {}
    peer = functools.partial(
        neural_speed.Grown("self_play", 1, config.seed).steps_per_second, rounds
    )
    for method in _LEAGUES:
        large, small = (neural_speed.Grown(method, count, config.seed) for count in (200, 10))
        result = _compare(functools.partial(large.steps_per_second, rounds), peer, config.rounds)
        memory = {
            "device_mb": large.device_megabytes(),
            "device_mb_of_10": small.device_megabytes(),
        }
        each[method] = result | memory | {"reads": max(large.reads() for _ in range(2 * rounds))}
    return {"peer": "plain self-play"} | each["alphastar"] | {"each": each}


def _evaluation(config: Turns) -> Summary:
    timers = match_speed.timers(max(round(1000 * config.length), 2), config.seed)
    return {"peer": "a while_loop by hand"} | _compare(*timers, config.rounds)


def _fused(config: Turns) -> Summary:
    """The ratio is that of self-play. All speeds are moves per second."""
    size = max(round(48 * config.length), 1), config.seed
    each, peer = {}, fused_ppo.timer("connect_four", *size)
    for method in fused_speed.LEARNERS:
        ours = functools.partial(fused_speed.in_league, "connect_four", method, *size)
        each[method] = _compare(ours, peer, config.rounds)
    size = max(size[0] // 3, 1), config.seed
    ours = functools.partial(fused_speed.alone, "2048", *size)
    each["reinforce"] = _compare(ours, fused_ppo.timer("2048", *size), config.rounds)
    return {"peer": "PPO as one jitted function"} | each["self_play"] | {"each": each}


def _help(config: Turns) -> Summary:
    each = {
        name: _compare(
            functools.partial(start_speed.answer, flags),
            functools.partial(start_speed.import_jax, allowance=0.5),
            config.rounds,
        )
        for name, flags in start_speed.MISTAKES.items()
    }
    return {"peer": "import jax, and half a second"} | _worst(each)


def _first_progress(config: Turns) -> Summary:
    ours = functools.partial(start_speed.first_progress, config.seed)
    ours()  # warms the cache
    return {"peer": "import jax"} | _compare(ours, start_speed.import_jax, config.rounds)


_OTHERS: dict[str, Callable[[Turns], Summary]] = {
    "fused": _fused,
    "evaluation": _evaluation,
    "help": _help,
    "first_progress": _first_progress,
    "losses": _losses,
    "ministar": _ministar,
    "league_training": _league_training,
    "league_size": _league_size,
    "minicraft": _minicraft,
    "minicraft_league": _minicraft_league,
    "microrts": _microrts,
    "n64": _n64,
    "alphastar_small": functools.partial(_alphastar, alphastar_speed.small, 40),
    "alphastar_paper": functools.partial(_alphastar, alphastar_speed.paper, 2),
}


def _worst(each: dict[str, dict[str, Any]]) -> Summary:
    return min(each.values(), key=lambda result: result["ratio"]) | {"each": each}


def _training(config: Turns, race: _Race) -> Summary:
    flags = [f"--flagfile={flagfile.find(race.flagfile)}", f"--observation={race.observation}"]
    recipe = parsing.parse(reinforce.Config, [*flags, f"--seed={config.seed}"])
    iterations = max(round(race.iterations * config.length), 1)
    peer: Callable[..., float] = training_speed.bare_envpool
    if race.peer != "envpool":
        from experiments.benchmarks import stable_baselines

        peer = functools.partial(stable_baselines.steps_per_second, defaults=race.peer != "sb3")
    ours, theirs = (functools.partial(f, recipe, iterations) for f in (training_speed.ours, peer))
    result = _compare(ours, theirs, config.rounds)
    return {"peer": race.peer, "steps_per_second": result["ours"]} | result


def _paced(
    config: Turns, timer: Callable[[int, int], float], length: int, pace: float, source: str
) -> Summary:
    ours = functools.partial(timer, max(round(length * config.length), 1), config.seed)
    return {"peer": f"a fixed pace: {source}"} | _compare(ours, lambda: pace, config.rounds)


def _compare(ours: Callable[[], float], peer: Callable[[], float], rounds: int) -> dict[str, Any]:
    speeds = [(ours(), peer()) for _ in range(rounds)]
    ratios = [our / their for our, their in speeds]
    return {
        "ratio": statistics.median(ratios),
        "range": [min(ratios), max(ratios)],
        "ours": statistics.median(our for our, _ in speeds),
        "theirs": statistics.median(their for _, their in speeds),
    }
