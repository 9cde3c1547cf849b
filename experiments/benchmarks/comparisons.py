"""What is timed beside what. Ours and the peer take turns, and a ratio is the median of rounds."""

import dataclasses
import statistics
from collections.abc import Callable
from functools import partial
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
from experiments.benchmarks.timing import Timer
from experiments.flags import parsing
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
_LEAGUES = ("mho", "alphastar")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Turns(Options):
    """How long each side is timed."""

    rounds: int = option(3, "The number of turns that each side has.", low=1, high=100)
    length: float = option(1.0, "The factor on the length of a turn.", low=0.001, high=100)
    seed: int = option(0, "The seed of the games and the networks.", low=0, high=2**31 - 1)

    def _size(self, count: int) -> tuple[int, int]:
        """A turn's length, and the seed."""
        return max(round(count * self.length), 1), self.seed

    def _compare(self, ours: Timer, peer: Timer) -> Summary:
        speeds = [(ours(), peer()) for _ in range(self.rounds)]
        ratios = [our / their for our, their in speeds]
        return {
            "ratio": statistics.median(ratios),
            "range": [min(ratios), max(ratios)],
            "ours": statistics.median(our for our, _ in speeds),
            "theirs": statistics.median(their for _, their in speeds),
        }


def measure(name: str, config: Turns) -> Summary:
    """One of `NAMES`: the `peer` and the `ratio`, and under `each` any parts that it has."""
    peer, row = _ROWS[name]
    return {"peer": peer} | row(config)


def _losses(config: Turns) -> Summary:
    """The geometric mean of the ratios of all the losses."""
    from experiments.benchmarks import loss_speed

    rate = partial(loss_speed.calls_per_second, seconds=0.3 * config.length)
    cases = loss_speed.cases().items()
    each = {name: config._compare(*(partial(rate, call) for call in pair)) for name, pair in cases}
    return {"ratio": statistics.geometric_mean(x["ratio"] for x in each.values()), "each": each}


def _training(name: str, config: Turns) -> Summary:
    race = _RACES[name]
    flags = [f"--flagfile={race.flagfile}", f"--observation={race.observation}"]
    recipe = parsing.parse(reinforce.Config, [*flags, f"--seed={config.seed}"])
    peer: Callable[..., float] = training_speed.bare_envpool
    if race.peer != "envpool":
        from experiments.benchmarks import stable_baselines

        peer = partial(stable_baselines.steps_per_second, defaults=race.peer != "sb3")
    size = recipe, config._size(race.iterations)[0]
    return _in_steps(config._compare(partial(training_speed.ours, *size), partial(peer, *size)))


def _paced(timer: Callable[[int, int], float], pace: float, config: Turns) -> Summary:
    """For a row that has no peer to run."""
    return config._compare(partial(timer, *config._size(100)), lambda: pace)


def _ministar(config: Turns) -> Summary:
    """The ratio is that of the slowest race."""
    peer = combat_speed.smax(*(size := config._size(400)))
    each = {r: config._compare(combat_speed.ours(f"ministar_{r}", *size), peer) for r in RACES}
    return _in_steps(_worst(each))


def _minicraft(config: Turns) -> Summary:
    timers = (combat_speed.ours(name, *config._size(100)) for name in ("minicraft", "ministar"))
    return _in_steps(config._compare(*timers))


def _minicraft_league(config: Turns) -> Summary:
    ours = partial(neural_speed.on_minicraft, *config._size(4))
    return config._compare(ours, combat_speed.ours("minicraft", *config._size(100)))


def _microrts(config: Turns) -> Summary:
    """Both speeds are ticks per second."""
    recording = microrts_speed.record(*config._size(200))
    peer = partial(microrts_speed.vector_client, recording)
    peer()  # Java compiles it meanwhile, as it did ours during the recording
    return config._compare(partial(microrts_speed.ours, recording), peer)


def _alphastar(timers: Callable[..., Any], repeats: int, config: Turns) -> Summary:
    ours, peer, parameters = timers(*config._size(repeats))
    return _in_steps(config._compare(ours, peer)) | {"parameters": parameters}


def _n64(config: Turns) -> Summary:
    """The ratio is to stable-retro's environment. All speeds are frames per second."""
    ours = partial(n64_speed.wrapped, *(size := config._size(1500)))
    each = {
        "retro_env": config._compare(ours, partial(n64_speed.retro_env, max(size[0] // 10, 1))),
        "bare_core": config._compare(ours, partial(n64_speed.bare, *size)),
        "two_workers": config._compare(partial(ours, workers=2), ours),
    }
    return each["retro_env"] | {"each": each}


def _league_training(config: Turns) -> Summary:
    peer = partial(neural_speed.plain, *(size := config._size(12)))
    ours = {method: partial(neural_speed.in_league, method, *size) for method in _LEAGUES}
    return _worst({method: config._compare(timer, peer) for method, timer in ours.items()})


def _league_size(config: Turns) -> Summary:
    """The ratio is that of AlphaStar's league. `reads` is the most in any of some rounds."""
    (rounds, seed), each = config._size(8), {}
    peer = partial(neural_speed.Grown("self_play", 1, seed).steps_per_second, rounds)
    for method in _LEAGUES:
        large, small = (neural_speed.Grown(method, count, seed) for count in (200, 10))
        each[method] = config._compare(partial(large.steps_per_second, rounds), peer) | {
            "device_mb": large.device_megabytes(),
            "device_mb_of_10": small.device_megabytes(),
            "reads": max(large.reads() for _ in range(2 * rounds)),
        }
    return each["alphastar"] | {"each": each}


def _evaluation(config: Turns) -> Summary:
    episodes, seed = config._size(1000)
    return config._compare(*match_speed.timers(max(episodes, 2), seed))


def _fused(config: Turns) -> Summary:
    """The ratio is that of self-play. All speeds are moves per second."""
    each, peer = {}, fused_ppo.timer("connect_four", *(size := config._size(48)))
    for method in fused_speed.LEARNERS:
        ours = partial(fused_speed.in_league, "connect_four", method, *size)
        each[method] = config._compare(ours, peer)
    game = "2048", max(size[0] // 3, 1), config.seed
    each["reinforce"] = config._compare(partial(fused_speed.alone, *game), fused_ppo.timer(*game))
    return each["self_play"] | {"each": each}


def _help(config: Turns) -> Summary:
    peer = partial(start_speed.import_jax, allowance=0.5)
    ours = {name: partial(start_speed.answer, x) for name, x in start_speed.MISTAKES.items()}
    return _worst({name: config._compare(timer, peer) for name, timer in ours.items()})


def _first_progress(config: Turns) -> Summary:
    ours = partial(start_speed.first_progress, config.seed)
    ours()  # warms the cache
    return config._compare(ours, start_speed.import_jax)


def _worst(each: dict[str, Summary]) -> Summary:
    return min(each.values(), key=lambda result: result["ratio"]) | {"each": each}


def _in_steps(result: Summary) -> Summary:
    return {"steps_per_second": result["ours"]} | result


_ROWS: dict[str, tuple[str, Callable[[Turns], Summary]]] = {
    "losses": ("rlax", _losses),
    **{name: (race.peer, partial(_training, name)) for name, race in _RACES.items()},
    "league": (
        "a fixed pace: a game a millisecond",
        partial(_paced, league_speed.games_per_second, 1000.0),
    ),
    "matrix_game": (
        "a fixed pace: P-PSRO's script, as reported",
        partial(_paced, league_speed.iterations_per_second, 4.0),
    ),
    "ministar": ("JaxMARL's SMAX", _ministar),
    "league_training": ("plain self-play", _league_training),
    "league_size": ("plain self-play", _league_size),
    "minicraft": ("MiniStar", _minicraft),
    "minicraft_league": ("the game alone", _minicraft_league),
    "microrts": ("the engine's vector client", _microrts),
    "alphastar_small": ("its forward pass", partial(_alphastar, alphastar_speed.small, 40)),
    "alphastar_paper": ("its forward pass", partial(_alphastar, alphastar_speed.paper, 2)),
    "n64": ("stable-retro's RetroEnv", _n64),
    "fused": ("PPO as one jitted function", _fused),
    "evaluation": ("a while_loop by hand", _evaluation),
    "help": ("import jax, and half a second", _help),
    "first_progress": ("import jax", _first_progress),
}
NAMES = tuple(_ROWS)
NEEDS = {name: "stable_baselines3" for name, race in _RACES.items() if race.peer != "envpool"}
"""The optional library that a benchmark needs."""
NEEDS |= {"ministar": "jaxmarl", "microrts": "jpype", "n64": "stable_retro", "fused": "pgx"}
