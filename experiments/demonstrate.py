"""Records or imports demonstrations for imitate.py. The same command again goes on with the set.

python experiments/demonstrate.py --game=obtain_diamond --episodes=500 --noise=0.05
python experiments/demonstrate.py --game=ice_hockey --search_width=16 --episodes=5
python experiments/demonstrate.py --source=MineRL/MineRLObtainDiamond-v0 --workdir=runs/minerl
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from agents import Agent
from experiments.data.demonstrations import recording, search, sources, store
from experiments.errors import UserError
from experiments.evaluation import matches, scores
from experiments.evaluation.personas import is_scripted
from experiments.flags import script
from experiments.flags.options import option
from experiments.loops import entrants
from experiments.loops.beginning import GAME_FLAGS, GameChoice
from experiments.runs import files, process
from experiments.runs.folder import default_workdir, open_run
from games import Spec, wrappers
from games.episodes import Damaged, Episode
from games.subsampling import Subsampling

__all__ = ["Config", "main", "run"]

_FOR_RECORDING = (
    *(flag for flag in GAME_FLAGS if flag != "observation"),
    *("sticky_actions", "demonstrator", "opponent", "episodes", "noise", "search_width"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(search.Search, GameChoice):
    """The flags of this script; `--help` explains each."""

    game: str = option("", "A name from docs/games.md, or module:factory; by default the agent's.")
    workdir: str = option("", "The set's folder; by default runs/GAME-demos-SEED.", free=True)
    seed: int = option(0, "Seeds the games and the actions.", low=0, high=2**31 - 1)

    demonstrator: str = option(
        "", "scripted (the default), random (the default in search), or an agent."
    )
    opponent: str = option("", "For two players: another such player; by default the same.")
    episodes: int = option(100, "To record; more extends a set.", low=1, high=10**6, grows=True)
    noise: float = option(0.0, "The share of random actions; they are not imitated.", low=0, high=1)
    rating: float | None = option(None, "Stored with each episode, for --min_rating.")
    max_episode_steps: int = option(100_000, "Gives up on an episode this long.", low=1, free=True)

    source: str = option("", "Imports a folder of MineRL-v0, of Crafter, or of this script.")
    treechop_logs: int = option(0, "MineRL: Treechop ends with so many logs; 0 is all.", low=0)

    max_repeat: int | None = option(
        None, "Merges up to so many equal actions; MineRL 40, else 1.", low=1, high=1000
    )
    drop_idle: bool | None = option(None, "Drops unpaid frames of action 0; on for MineRL.")
    max_length: int | None = option(None, "Cuts episodes; 0 is never. MineRL 2000, else 0.", low=0)


type _Maker = Callable[[set[str], Subsampling, store.Skipped], Iterator[tuple[str, Episode]]]
"""From the names of the files that a set has, the episodes that it lacks, with their names."""


def run(config: Config) -> script.Summary:
    """Completes the set, and returns its size and scores. `frames` are all that were played."""
    process.cache_compilations()
    description, usual, total, make = _importer(config) if config.source else _recorder(config)
    given = {name: getattr(config, name) for name in vars(usual)}
    subsampling = dataclasses.replace(usual, **{k: v for k, v in given.items() if v is not None})
    spec = wrappers.spec_with_multiplier(description.spec, subsampling.max_repeat)
    default = default_workdir(description.choice.game, "demos", config.seed)
    config = dataclasses.replace(config, workdir=config.workdir or default)
    folder, skipped = Path(config.workdir).expanduser(), store.Skipped()

    with open_run(folder, config, "demonstrate"):
        store.write_description(folder, description._replace(spec=spec))
        names = {path.name for path in store.paths(folder)}
        episodes = make(names, subsampling, skipped)
        for name, episode in tqdm(episodes, initial=len(names), total=total, unit="episode"):
            rating = episode.rating if config.rating is None else config.rating
            store.write(folder / store.EPISODES / name, episode._replace(rating=rating))
        summary = {"game": description.choice.game, "source": description.source}
        summary |= _totals(folder, spec, skipped) | {"workdir": str(folder)}
        files.write_json(folder / "summary.json", summary)
    if skipped:
        print(f"Skipped {len(skipped)} damaged episode(s).", file=sys.stderr)
    return summary


def _importer(config: Config) -> tuple[store.Description, Subsampling, int, _Maker]:
    for flag in _FOR_RECORDING:
        if getattr(config, flag) != getattr(Config, flag):
            raise UserError(f"--{flag} is for recording, and has no effect with --source.")
    source = sources.find(
        Path(config.source).expanduser(), config.observation, config.treechop_logs
    )
    for flag, kind in {"observation": sources.CRAFTER, "treechop_logs": sources.MINERL}.items():
        if getattr(config, flag) and source.description.source != kind:
            raise UserError(f"With --source, --{flag} is only for the episodes of {kind}.")

    def make(
        names: set[str], subsampling: Subsampling, skipped: store.Skipped
    ) -> Iterator[tuple[str, Episode]]:
        for name in sorted(source.places.keys() - names):
            try:
                yield name, source.read(source.places[name], subsampling)
            except Damaged as error:
                skipped.add(source.places[name], error)

    return source.description, source.subsampling, len(source.places), make


def _recorder(config: Config) -> tuple[store.Description, Subsampling, int, _Maker]:
    if not config.game and entrants.is_built_in(config.demonstrator or "random"):
        raise UserError("Name a --game to record, or a --source to import.")
    if config.treechop_logs:
        raise UserError("--treechop_logs needs a --source of MineRL's.")
    name = config.demonstrator or ("random" if config.search_width else "scripted")
    if config.search_width and (config.noise or is_scripted(name)):
        raise UserError("Search draws from random play or an agent, and takes no --noise.")
    choice, game, (player, opponent) = entrants.gather([name, config.opponent or name], config)
    if config.opponent and game.spec.players == 1:
        raise UserError("--opponent needs a game for two players, and this one has one seat.")

    def play(count: int, seed: int) -> Iterator[Episode]:
        limit, at_once = config.max_episode_steps, recording.games_at_once(game.spec)
        if config.search_width:
            assert player is None or isinstance(player, Agent)
            yield from search.episodes(
                game, player, config, count=count, seed=seed, max_steps=limit
            )
            return
        with matches.Referee(
            game, episodes=count, seed=seed, max_steps=limit, at_once=at_once
        ) as referee:
            yield from recording.record(referee.moments(player, opponent, config.noise), game.spec)

    def make(
        names: set[str], subsampling: Subsampling, _: store.Skipped
    ) -> Iterator[tuple[str, Episode]]:
        missing = sorted({f"{index:06}.npz" for index in range(config.episodes)} - names)
        # Hashed, so that these are neither the games of an evaluation nor those already recorded.
        seed = np.random.SeedSequence([config.seed, len(names), 1]).generate_state(1)[0] >> 1
        if missing:
            yield from zip(missing, map(subsampling, play(len(missing), int(seed))), strict=True)

    who = "search" if config.search_width else "agent" if isinstance(player, Agent) else name
    return store.Description(choice, game.spec, who), Subsampling(), config.episodes, make


def _totals(folder: Path, spec: Spec, skipped: store.Skipped) -> script.Summary:
    facts = []
    for path in store.paths(folder):
        try:
            facts.append(store.read_facts(path))
        except Damaged as error:
            skipped.add(path, error)
    if not facts:
        raise UserError(f"No episode could be read, and {len(skipped)} were skipped as damaged.")
    steps, score, outcome, _, frames = np.array(facts).T
    totals: script.Summary = {"episodes": len(facts), "skipped_episodes": len(skipped)}
    totals |= {"steps": int(steps.sum()), "frames": int(frames.sum())}
    totals |= scores.results(score[:, None], dataclasses.replace(spec, has_winner=False))
    return totals | ({"win_rate": float((outcome > 0).mean())} if spec.has_winner else {})


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
