"""Scores an agent over fresh games, trains an exploiter against it, or holds a tournament.

python experiments/evaluate.py --agent=ice_hockey --episodes=50 --video=game.mp4
python experiments/evaluate.py --agent=ministar_zerg --opponent=scripted --exploiter_steps=1e6
python experiments/evaluate.py --agent=connect_four --simulations=200 --opponent=open_spiel/mcts
python experiments/evaluate.py --agent=roshambo --opponents=roshambo/all --episodes=100
python experiments/evaluate.py --agents=runs/a,runs/a/players/5,scripted --workdir=runs/cup
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agents import Agent
from experiments.data.demonstrations.records import Importer
from experiments.errors import RunError, UserError
from experiments.evaluation import NashConv, conditioning, matches, prediction, tournament
from experiments.evaluation.exact import is_listable
from experiments.evaluation.leagues import compare
from experiments.evaluation.players import Contestant
from experiments.flags import flagfile, inputs, leagues, players, script
from experiments.flags.exploiters import ExploiterFlags
from experiments.flags.game import StoredGameFlags, trusted_torsos
from experiments.flags.options import option
from experiments.reports import heat_maps, page, video
from experiments.runs import agent_files, fingerprint, folder, ownership, pairs, process
from experiments.training import exploiter
from games.contract import Game, GameError
from games.outside import extras

__all__ = ["Config", "main", "run"]

_PAGE = "tournament.html"
_MAX_PAIR_EPISODES = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ExploiterFlags, StoredGameFlags):
    """The flags of this script; `--help` explains each."""

    TOPIC = "The match"

    agent: str = option(
        "",
        "The player to score: a folder, RUN/population, a shipped name, random, scripted or "
        "module:factory.",
        common=True,
    )
    opponent: str = option(
        "", "The opponent, such as open_spiel/mcts:1000; empty means random.", common=True
    )
    opponents: tuple[str, ...] = option((), "The opponents to meet in turn, such as roshambo/all.")
    agents: tuple[str, ...] = option(
        (), "The players or groups of a tournament, with commas between.", common=True
    )
    greedy: bool = option(
        False, "Whether stored agents take their likeliest action, and do not sample."
    )
    simulations: int = option(
        0,
        "The number of positions that --agent, or each stored one of --agents, searches a move.",
        low=0,
    )
    opponent_simulations: int = option(
        0, "The number of positions that --opponent searches a move.", low=0
    )
    opening_moves: int | None = option(
        None,
        "The number of random first moves; unset means some, where games would repeat.",
        low=0,
    )
    openings: str = option(
        "", "The PGN or SGF whose games give the first --opening_moves, in place of chance."
    )
    demonstrations: tuple[str, ...] = option(
        (), "The sets of demonstrations whose actions --agent also predicts."
    )
    seat: int | None = option(None, "The seat of --agent, from 0; unset means each in turn.", low=0)
    episodes: int = option(
        50, "The number of episodes for each pair.", common=True, low=1, high=1_000_000
    )
    seed: int = option(0, "The seed of the games and the actions.", low=0, high=2**31 - 1)
    max_episode_steps: int = option(
        matches.MAX_EPISODE_STEPS, "The most steps that an episode may have.", low=1
    )
    league: str = option("", "The run whose whole league meets that of the run --agent.")
    z_from: tuple[str, ...] = option(
        (), "The sets of demonstrations whose wins give --agent a z, one set at a time."
    )
    video: str = option(
        "", "The .mp4 file for one more episode, of the first two players.", common=True
    )
    workdir: str = option("", "The folder for the summary and a tournament's page.")


def run(config: Config) -> script.Summary:
    """Returns the mean with its 95% interval and the outcomes, or a tournament's matrices."""
    _check(config)
    folder.check_results(config.workdir, "evaluate", *[_PAGE] * bool(config.agents))
    process.cache_compilations()
    names = players.expanded(config.agents) or [config.agent, *players.expanded(config.opponents)]
    names += [config.opponent or config.league or "random"] * (len(names) == 1)
    config, game, sides = players.gather(names, config)
    stored, sides = sides[0], _searching(config, game, sides)
    if config.greedy:
        sides = [dataclasses.replace(p, epsilon=0.0) if isinstance(p, Agent) else p for p in sides]
    for flag in ("opponent", "opponents", "agents", "league", "exploiter_steps"):
        if getattr(config, flag) and game.spec.players == 1:
            raise UserError(f"--{flag} needs a game for two players, and this one has one seat.")
    if (config.seat or 0) >= game.spec.players:
        raise UserError(f"{config.game} has no seat {config.seat}; seats are counted from 0.")
    (agent, opponent, *_), seed, steps = sides, config.seed, config.exploiter_steps
    if steps:
        if not isinstance(agent, Agent):
            raise UserError(f"An exploiter copies --agent's network, and {config.agent} has none.")
        trainer = leagues.make_exploiter(config.exploiter_flagfile, config.game, game, agent, steps)
    if config.video:
        ownership.check_marked(Path(config.video).expanduser(), "video")
        pictures = matches.film(
            game, agent, opponent, seed=seed, steps=range(config.max_episode_steps)
        )
        if not video.write(Path(config.video).expanduser(), pictures, game.spec.steps_per_second):
            raise UserError(f"--video needs pictures, and {config.game} draws none.")

    summary: script.Summary = {"game": config.game, "sticky_actions": config.sticky_actions}
    seats = [] if config.seat is None else [config.seat]
    limits = {"max_steps": config.max_episode_steps, "opening_moves": _openings(config, game)}
    if config.demonstrations:
        summary["prediction"] = prediction.of_agent(stored, config.demonstrations)
    with matches.Engine(game, config.episodes, seats=seats, **limits) as engine:  # type: ignore[arg-type]
        if config.agents or config.opponents:
            matches.try_out(game, sides)
            summary |= _tournament(config, game, engine, sides, names)
        elif config.league:
            torsos = trusted_torsos(config.torso, config.game)
            ours, (rivals, _) = (agent_files.load_league(name, torsos) for name in names)
            summary |= compare(game, *ours, rivals, episodes=config.episodes, seed=seed)
        elif config.z_from:
            summary |= conditioning.measure(
                game, sides, config.z_from, episodes=config.episodes, seed=seed
            )
        else:
            summary |= engine.summary(agent, opponent, seed, progress=True)
            if isinstance(agent, Agent) and is_listable(game, agent):
                summary["nash_conv"] = NashConv(game)(agent)
        if steps and isinstance(agent, Agent):
            summary |= exploiter.search(
                trainer, agent, engine, steps, seed, config.exploiter_starts
            )
            script.note(f"The exploiter's verdict: {summary['verdict']}.")
    if config.agents and config.workdir:
        _report(Path(config.workdir).expanduser(), summary, config.video)
    else:
        folder.write_summary(config.workdir, summary, "evaluate")
    return summary


def _openings(config: Config, game: Game) -> np.ndarray | int | None:
    if not config.openings or not config.opening_moves:
        return config.opening_moves
    count = -(-config.episodes // (2 if config.seat is None else 1))
    return Importer(Path(config.openings).expanduser(), game).openings(config.opening_moves, count)


def _searching(config: Config, game: Game, sides: list[Contestant]) -> list[Contestant]:
    counts = [config.simulations] + [config.opponent_simulations] * (len(sides) - 1)
    if config.agents:
        counts = [config.simulations * isinstance(side, Agent) for side in sides]
    return [players.searching(game, *each) for each in zip(sides, counts, strict=True)]


def _check(config: Config) -> None:
    if not config.agent and not config.agents:
        raise UserError("--agent is required: a run folder, a shipped agent's name, or random.")
    if config.video and not config.video.lower().endswith(".mp4"):
        raise UserError(f"--video must name an .mp4 file, not {config.video}.")
    config._check_exploiter()
    if config.openings and not config.opening_moves:
        raise UserError("--openings needs --opening_moves, the number of moves to take from it.")
    if config.openings and (config.league or config.z_from):
        raise UserError("--openings goes with neither --league nor --z_from.")
    if config.exploiter_steps and (config.greedy or config.simulations):
        flag = "--greedy" if config.greedy else "--simulations"
        raise UserError(f"An exploiter trains against the agent's policy; leave out {flag}.")
    if config.z_from and (config.exploiter_steps or config.video):
        raise UserError("--z_from measures build orders; leave out --exploiter_steps and --video.")
    whole = ("agents", "league", "z_from", "exploiter_steps", "video")
    if config.seat is not None and (flag := next((x for x in whole if getattr(config, x)), "")):
        raise UserError(f"--{flag} chooses the seats itself; leave out --seat.")
    others = ("opponent", "opponents", "agents", "z_from", "greedy", "simulations")
    if config.league and (flag := next((x for x in others if getattr(config, x)), "")):
        raise UserError(f"--{flag} has no place in a comparison with a --league.")
    if config.league and config.episodes > _MAX_PAIR_EPISODES:
        raise UserError(f"With --league, the limit of --episodes is {_MAX_PAIR_EPISODES:,}.")
    if config.opponents and (config.opponent or config.z_from):
        raise UserError("--opponents takes the place of --opponent, and does not go with --z_from.")
    if not config.agents:
        return
    pairs = ("agent", "opponent", "opponents", "opponent_simulations", "demonstrations")
    for flag in (*pairs, "exploiter_steps", "z_from"):
        if getattr(config, flag):
            raise UserError(f"--{flag} has no place in a tournament of --agents.")
    repeats = len(set(config.agents)) < len(config.agents)
    if repeats or not 2 <= len(players.expanded(config.agents)) <= tournament.MAX_ENTRANTS:
        raise UserError(f"--agents takes from 2 to {tournament.MAX_ENTRANTS} different names.")


def _tournament(
    config: Config, game: Game, engine: matches.Engine, sides: list[Contestant], names: list[str]
) -> script.Summary:
    def meet(i: int, j: int) -> matches.Match:
        try:
            return engine.match(sides[i], sides[j], matches.seed_for(config.seed, i, j))
        except (UserError, RunError, GameError) as error:
            advice = "The same command resumes after the pairs that have finished."
            raise type(error)(f"{names[i]} against {names[j]}: {error} {advice}") from error

    def name_of(i: int, j: int) -> str:
        pair = dataclasses.replace(config, agent="", opponents=(), agents=(names[i], names[j]))
        return fingerprint.digest(i, j, flagfile.dumps(pair), *inputs.of_job(pair))[1:]

    store = Path(config.workdir or extras.cache()).expanduser() / ".pairs"
    with pairs.kept(store, name_of, meet) as once:
        return (tournament.play if config.agents else tournament.against_all)(
            once, names, game.spec
        )


def _report(workdir: Path, summary: script.Summary, film: str) -> None:
    caption = "Each row's win rate in percent"
    picture = heat_maps.win_rates(caption, summary["win_rates"], summary["agents"])
    content: dict = {"title": f"Tournament on {summary['game']}", "picture": picture}
    content |= {"clip": Path(film).expanduser().read_bytes() if film else None}
    page.conclude_results(workdir, "evaluate", summary, page=_PAGE, template=_PAGE, **content)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
