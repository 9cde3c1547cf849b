"""Records or imports demonstrations for imitate.py. The same command again goes on with the set.

python experiments/demonstrate.py --game=obtain_diamond --episodes=500 --noise=0.05
python experiments/demonstrate.py --game=ice_hockey --search_width=16 --episodes=5
python experiments/demonstrate.py --source=MineRL/MineRLObtainDiamond-v0 --workdir=runs/minerl
python experiments/demonstrate.py --game=chess --source=games.pgn.zst --workdir=runs/chess_games
"""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from agents import Agent
from experiments.data.demonstrations import recording, records, search, sources, store
from experiments.errors import UserError
from experiments.evaluation import matches, scores
from experiments.evaluation.players import is_scripted, resolved
from experiments.flags import folders, players, script
from experiments.flags.game import StoredGameFlags
from experiments.flags.network import RunFlags
from experiments.flags.options import option, redefault
from experiments.runs import agent_files, files
from experiments.runs.folder import has_begun
from experiments.runs.specs import GameSettings
from games import Spec, registry, wrappers
from games.episodes import Damaged, Episode
from games.situation import Insider
from games.subsampling import Subsampling

__all__ = ["Config", "main", "run"]

_FOR_RECORDING = (
    *(flag for flag in registry.OPTIONS if flag != "observation"),
    *("demonstrator", "opponent", "episodes", "noise", "search_width", "ratings"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StoredGameFlags):
    """The flags of this script; `--help` explains each."""

    TOPIC = "Recording, search and importing"

    workdir: str = option(
        "", "The folder of the set; empty means runs/GAME-demos-SEED.", common=True, free=True
    )
    seed: int = option(0, "The seed of the games and the actions.", low=0, high=2**31 - 1)
    resume_anyway: bool = redefault(RunFlags, "resume_anyway", False)
    demonstrator: str = option(
        "",
        "The player to record, as evaluate.py names it; empty means scripted, or random in search.",
        common=True,
    )
    opponent: str = option("", "Its opponent in a game for two; empty means itself.")
    episodes: int = option(
        100,
        "The number of episodes in the set. A larger one extends it.",
        common=True,
        low=1,
        high=10**6,
        grows=True,
    )
    noise: float = option(
        0.0, "The share of the actions that is random, and is not imitated.", low=0, high=1
    )
    rating: float | None = option(
        None, "The rating that is stored with each episode, for --min_rating."
    )
    ratings: str = option(
        "", "The folder of a tournament of evaluate.py, whose Elo rates each demonstrator."
    )
    max_episode_steps: int = option(
        100_000, "The most steps that an episode may have.", low=1, free=True
    )
    search_width: int = option(
        0, "The number of futures that search tries at once; 0 means no search.", low=0, high=4096
    )
    search_depth: int = option(96, "The most steps in a future.", low=1, high=10_000)
    search_tries: int = option(
        4, "The most rounds that search tries while no future scores.", low=1, high=1000
    )
    source: str = option(
        "",
        "What to import: PGN or SGF of --game, or a folder of MineRL-v0, Crafter or this script.",
        common=True,
    )
    max_games: int = option(
        records.MAX_GAMES, "The most games of PGN or SGF to read.", low=1, high=records.MAX_GAMES
    )
    treechop_logs: int = option(
        0, "The number of logs after which MineRL's Treechop is cut; 0 keeps all.", low=0
    )
    max_repeat: int | None = option(
        None,
        "The most equal actions that are merged; unset means 40 for MineRL, else 1.",
        low=1,
        high=1000,
    )
    drop_idle: bool | None = option(
        None, "Whether unpaid frames of action 0 are dropped; unset means for MineRL alone."
    )
    max_length: int | None = option(
        None,
        "The number of steps at which episodes are cut; unset means 2000 for MineRL, else never.",
        low=0,
    )


type _Maker = Callable[[set[str], Subsampling, store.Skipped], Iterator[tuple[str, list[Episode]]]]
"""From the names of the files that a set has, those that it lacks, with their episodes."""


def run(config: Config) -> script.Summary:
    """Completes the set, and returns its size and scores. `frames` are all that were played."""
    if config.source and config.game:
        return _import_games(config)
    _refuse(config, ["max_games"], "is for PGN or SGF, which need a --source and a --game")
    description, usual, total, make = _importer(config) if config.source else _recorder(config)
    _, run_folder = folders.prepare(config, "demonstrate", description.settings.game, "demos")
    folder, skipped = run_folder.path, store.Skipped()
    if has_begun(folder) and not config.source:
        description, usual, total, make = _recorder(config, store.describe(folder))
    given = {name: getattr(config, name) for name in vars(usual)}
    subsampling = dataclasses.replace(usual, **{k: v for k, v in given.items() if v is not None})
    spec = wrappers.spec_with_multiplier(description.spec, subsampling.max_repeat)

    with run_folder.opened():
        store.write_description(folder, description._replace(spec=spec))
        names = {path.name for path in store.paths(folder)}
        made = make(names, subsampling, skipped)
        for name, episodes in tqdm(made, initial=len(names), total=total, unit="episode"):
            _write(config, folder / store.EPISODES / name, episodes)
        run_folder.describe()
        summary = {"game": description.settings.game, "source": description.source}
        summary |= _totals(folder, spec, skipped) | {"workdir": str(folder)}
        files.write_json(folder / "summary.json", summary)
    if skipped:
        print(f"Skipped {len(skipped)} damaged episode(s).", file=sys.stderr)
    return summary


def _write(config: Config, path: Path, episodes: list[Episode]) -> None:
    if config.rating is not None:
        episodes = [episode._replace(rating=config.rating) for episode in episodes]
    store.write(path, *episodes)


def _refuse(config: Config, flags: Sequence[str], reason: str) -> None:
    for flag in flags:
        if getattr(config, flag) not in (getattr(Config, flag), 0):
            raise UserError(f"--{flag} {reason}.")


def _import_games(config: Config) -> script.Summary:
    """An import that was stopped starts again, and writes the same files."""
    others = (*_FOR_RECORDING, *vars(Subsampling()), "observation", "treechop_logs")
    _refuse(config, others, "has no effect on PGN or SGF")
    game = config.make_game()
    importer = records.Importer(Path(config.source).expanduser(), game, config.max_games)
    _, run_folder = folders.prepare(config, "demonstrate", config.game, "demos")
    run_folder = run_folder.with_parts({"the files of --source": records.digest(importer.paths)})
    with run_folder.opened():
        is_whole = has_begun(folder := run_folder.path) and (folder / "summary.json").exists()
        if is_whole and not config.resume_anyway:
            return run_folder.summary() | {"workdir": str(folder)}
        for path in (folder / "summary.json", *folder.glob(f"{store.EPISODES}/games_*.npz")):
            path.unlink(missing_ok=True)
        settings = GameSettings.of(vars(config))
        store.write_description(
            folder, store.Description(settings, game.spec, importer.format.name)
        )
        with tqdm(unit="game") as bar:
            for index, episodes in enumerate(importer.batches()):
                _write(config, folder / store.EPISODES / f"games_{index:06}.npz", episodes)
                bar.update(importer.games - bar.n)
        reasons = ", ".join(f"{count:,} for {why}" for why, count in importer.left_out.items())
        if not importer.games:
            raise UserError(
                f"Found no game of {config.game} to import. Left out: {reasons or 'none'}."
            )
        if reasons:
            script.note(f"Left out: {reasons}.")
        if importer.has_more:
            script.note(f"The source goes on after --max_games={config.max_games}.")
        run_folder.describe()
        summary = {"game": config.game, "source": importer.format.name, "games": importer.games}
        summary |= {"left_out": dict(importer.left_out), "has_more": importer.has_more}
        summary |= _totals(folder, game.spec, store.Skipped()) | {"workdir": str(folder)}
        files.write_json(folder / "summary.json", summary)
    return summary


def _importer(config: Config) -> tuple[store.Description, Subsampling, int, _Maker]:
    _refuse(config, _FOR_RECORDING, "is for recording, and has no effect with --source")
    source = sources.find(
        Path(config.source).expanduser(), config.observation, config.treechop_logs
    )
    for flag, kind in {"observation": sources.CRAFTER, "treechop_logs": sources.MINERL}.items():
        if getattr(config, flag) and source.description.source != kind:
            raise UserError(f"With --source, --{flag} is only for the episodes of {kind}.")

    def make(
        names: set[str], subsampling: Subsampling, skipped: store.Skipped
    ) -> Iterator[tuple[str, list[Episode]]]:
        for name in sorted(source.places.keys() - names):
            try:
                yield name, source.read(source.places[name], subsampling)
            except Damaged as error:
                skipped.add(source.places[name], error)

    return source.description, source.subsampling, len(source.places), make


def _recorder(
    config: Config, begun: store.Description | None = None
) -> tuple[store.Description, Subsampling, int, _Maker]:
    if not config.game and not players.is_stored(config.demonstrator or "random"):
        raise UserError("Name a --game to record, or a --source to import.")
    if config.treechop_logs:
        raise UserError("--treechop_logs needs a --source of MineRL's.")
    name = config.demonstrator or ("random" if config.search_width else "scripted")
    if config.search_width and (config.noise or is_scripted(name)):
        raise UserError("Search draws from random play or an agent, and takes no --noise.")
    if begun:  # a set keeps the settings and the observations that it began with
        config = dataclasses.replace(config, **begun.settings._replace(game=config.game)._asdict())
    config, game, (player, opponent) = players.gather([name, config.opponent or name], config)
    game = agent_files.as_stored(game, begun.spec) if begun else game
    if config.search_width and not isinstance(player, Agent | None):
        raise UserError("Search draws from random play or an agent, and from no other player.")
    if config.opponent and game.spec.players == 1:
        raise UserError("--opponent needs a game for two players, and this one has one seat.")
    ratings = _ratings(config)
    if isinstance(player := resolved(player, game), Insider):
        player = player.demonstrator(ratings)
    if ratings and name not in ratings and not getattr(player, "ratings", None):
        raise UserError(f"{name} did not play in the tournament of --ratings.")

    def play(count: int, seed: int) -> Iterator[Episode]:
        limit, at_once = config.max_episode_steps, recording.games_at_once(game.spec)
        if config.search_width:
            assert player is None or isinstance(player, Agent)
            sizes = search.Search(config.search_width, config.search_depth, config.search_tries)
            yield from search.episodes(game, player, sizes, count=count, seed=seed, max_steps=limit)
            return
        with matches.Engine(game, count, max_steps=limit, at_once=at_once) as engine:
            moments = engine.moments(player, opponent, seed, config.noise)
            for episode in recording.record(moments, game.spec):
                yield episode._replace(rating=ratings.get(name, episode.rating))

    def make(
        names: set[str], subsampling: Subsampling, _: store.Skipped
    ) -> Iterator[tuple[str, list[Episode]]]:
        missing = sorted({f"{index:06}.npz" for index in range(config.episodes)} - names)
        # Hashed, so that these are neither the games of an evaluation nor those already recorded.
        seed = matches.seed_for(config.seed, len(names), 1)
        if missing:
            episodes = ([subsampling(episode)] for episode in play(len(missing), seed))
            yield from zip(missing, episodes, strict=True)

    who = "search" if config.search_width else "agent" if isinstance(player, Agent) else name
    return (
        store.Description(GameSettings.of(vars(config)), game.spec, who),
        Subsampling(),
        config.episodes,
        make,
    )


def _ratings(config: Config) -> dict[str, float]:
    if not config.ratings:
        return {}
    if config.rating is not None:
        raise UserError("--ratings takes the place of --rating; give one of them.")
    summary = files.read_json(Path(config.ratings).expanduser() / "summary.json")
    try:
        return dict(zip(summary["agents"], map(float, summary["elo"]), strict=True))
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{config.ratings} holds no tournament of evaluate.py --agents.") from None


def _totals(folder: Path, spec: Spec, skipped: store.Skipped) -> script.Summary:
    facts = []
    for path in store.paths(folder):
        try:
            facts += store.read_facts(path)
        except Damaged as error:
            skipped.add(path, error)
    if not facts:
        raise UserError(f"No episode could be read, and {len(skipped)} were skipped as damaged.")
    steps, score, outcome, _, frames = np.array(facts).T
    totals: script.Summary = {"episodes": len(facts), "skipped_episodes": len(skipped)}
    totals |= {"steps": int(steps.sum()), "frames": int(frames.sum())}
    totals |= scores.results(score[:, None], dataclasses.replace(spec, has_winner=False, info=()))
    return totals | ({"win_rate": float((outcome > 0).mean())} if spec.has_winner else {})


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
