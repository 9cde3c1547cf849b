"""Scores an agent over fresh games, trains an exploiter against it, or holds a tournament.

python experiments/evaluate.py --agent=ice_hockey --episodes=50 --video=game.mp4
python experiments/evaluate.py --agent=ministar_zerg --opponent=scripted --exploiter_steps=1e6
python experiments/evaluate.py --agents=runs/a,runs/a/players/5,scripted --workdir=runs/cup
"""

import dataclasses
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.stats

from agents import Agent
from experiments.errors import UserError
from experiments.evaluation import conditioning, matches, scores, tournament
from experiments.evaluation.exact import Judge
from experiments.flags import parsing, script
from experiments.flags.options import option
from experiments.loops import entrants
from experiments.loops.beginning import GameChoice
from experiments.neural.settings import Settings
from experiments.reports import heat_maps, page, video
from experiments.runs import folder, process
from experiments.training import exploiter
from games.capabilities import HasOpenings
from games.contract import Game

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(GameChoice):
    """The flags of this script; `--help` explains each."""

    game: str = option("", "By default the agent's. A module:factory game must be named here.")
    observation: str = option("", "By default the agent's.")
    team_size: int = option(0, "MiniStar: by default the agent's.", low=0)
    sight: float = option(0.0, "MiniStar: by default the agent's.", low=0)

    agent: str = option("", "An agent or run folder, a shipped agent's name, random or scripted.")
    opponent: str = option("", "For two players: another such agent; by default random.")
    agents: tuple[str, ...] = option((), "A tournament of such agents, with commas between.")
    greedy: bool = option(False, "Stored agents take their likeliest action, and do not sample.")
    episodes: int = option(50, "How many to play, for each pair.", low=1, high=1_000_000)
    seed: int = option(0, "Seeds the games and the actions.", low=0, high=2**31 - 1)
    max_episode_steps: int = option(100_000, "Gives up on an episode this long.", low=1)
    exploiter_steps: int = option(0, "Trains a new network against --agent for so long.", low=0)
    exploiter_flagfile: str = option("", "Flags of self_play.py that say how it learns.")
    z_from: tuple[str, ...] = option((), "Sets whose wins give --agent a z, each in its turn.")
    video: str = option("", "An .mp4 file for one more episode.")
    workdir: str = option("", "A folder for the summary, and for a tournament's page.")


def run(config: Config) -> script.Summary:
    """Returns the mean with its 95% interval and the outcomes, or a tournament's matrices."""
    _check(config)
    process.cache_compilations()
    names = config.agents or (config.agent, config.opponent or "random")
    choice, game, players = entrants.gather(names, config)
    name = choice.game
    if config.greedy:
        players = [
            dataclasses.replace(p, epsilon=0.0) if isinstance(p, Agent) else p for p in players
        ]
    for flag in ("opponent", "agents", "exploiter_steps"):
        if getattr(config, flag) and game.spec.players == 1:
            raise UserError(f"--{flag} needs a game for two players, and this one has one seat.")
    if config.video:
        steps = range(config.max_episode_steps)
        pictures = matches.film(game, players[0], players[1], seed=config.seed, steps=steps)
        if not video.write(Path(config.video).expanduser(), pictures, game.spec.steps_per_second):
            raise UserError(f"--video needs pictures, and {name} draws none.")

    summary: script.Summary = {"game": name, "sticky_actions": config.sticky_actions}
    with matches.Referee(
        game, episodes=config.episodes, seed=config.seed, max_steps=config.max_episode_steps
    ) as referee:
        if config.agents:
            summary |= tournament.play(referee, dict(zip(names, players, strict=True)), game.spec)
        elif config.z_from:
            summary |= conditioning.measure(
                game, players, config.z_from, episodes=config.episodes, seed=config.seed
            )
        else:
            summary |= _match(referee, game, players[0], players[1])
            summary |= _exploitability(
                dataclasses.replace(config, game=name), referee, game, players[0]
            )
    if config.workdir:
        _store(Path(config.workdir).expanduser(), summary)
    return summary


def _check(config: Config) -> None:
    if not config.agent and not config.agents:
        raise UserError("--agent is required: a run folder, a shipped agent's name, or random.")
    if config.video and not config.video.lower().endswith(".mp4"):
        raise UserError(f"--video must name an .mp4 file, not {config.video}.")
    if config.exploiter_flagfile and not config.exploiter_steps:
        raise UserError("--exploiter_flagfile needs --exploiter_steps.")
    if config.exploiter_steps and entrants.is_built_in(config.agent):
        raise UserError(f"An exploiter copies --agent's architecture, and {config.agent} has none.")
    if config.exploiter_steps and config.greedy:
        raise UserError("An exploiter trains against the agent's policy; leave out --greedy.")
    if config.z_from and (config.exploiter_steps or config.video):
        raise UserError("--z_from measures build orders; leave out --exploiter_steps and --video.")
    if not config.agents:
        return
    for flag in ("agent", "opponent", "exploiter_steps", "video", "z_from"):
        if getattr(config, flag):
            raise UserError(f"--{flag} has no place in a tournament of --agents.")
    if not 2 <= len(set(config.agents)) == len(config.agents) <= tournament.MAX_ENTRANTS:
        raise UserError(f"--agents takes from 2 to {tournament.MAX_ENTRANTS} different names.")


def _match(
    referee: matches.Referee, game: Game, agent: matches.Contestant, opponent: matches.Contestant
) -> script.Summary:
    start = time.monotonic()
    totals, played = referee.play(agent, opponent, progress=True)
    speed = {"steps": played, "steps_per_second": played / (time.monotonic() - start)}
    results: script.Summary = scores.results(totals, game.spec) | _spread(totals[:, 0])
    if "win_rate" in results:
        results["win_interval"] = tournament.wilson(results["win_rate"], len(totals)).tolist()
    return {"episodes": len(totals)} | speed | results


def _exploitability(
    config: Config, referee: matches.Referee, game: Game, agent: matches.Contestant
) -> script.Summary:
    """Exactly where the game is small, and by an exploiter's wins less its losses if asked."""
    if not isinstance(agent, Agent):
        return {}
    found: script.Summary = {}
    if isinstance(game, HasOpenings):
        found["nash_conv"] = Judge(game, agent).nash_conv_of(agent)
    if config.exploiter_steps:
        flags = [f"--flagfile={config.exploiter_flagfile}"] * bool(config.exploiter_flagfile)
        flags.append(f"--game={config.game}")
        learning, steps = parsing.parse(Settings, flags), config.exploiter_steps
        rival = exploiter.train(learning, game, agent, steps=steps, seed=config.seed)
        result = _match(referee, game, rival, agent)
        gain = result["win_rate"] - result["loss_rate"] if "win_rate" in result else None
        found["exploitability"] = result["mean_return"] if gain is None else gain
        found["exploiter"] = {"training_steps": steps} | result
    return found


def _spread(returns: np.ndarray) -> script.Summary:
    """The standard deviation, and Student's 95% interval of the mean. One episode has neither."""
    if len(returns) < 2:
        return {"std_return": None, "interval": None}
    margin = scipy.stats.t.ppf(0.975, len(returns) - 1) * scipy.stats.sem(returns)
    interval = [float(returns.mean() - margin), float(returns.mean() + margin)]
    return {"std_return": float(returns.std(ddof=1)), "interval": interval}


def _store(workdir: Path, summary: script.Summary) -> None:
    folder.write_summary(workdir, summary, "evaluate")
    if "win_rates" in summary:
        caption = "Each row's win rate in percent"
        picture = heat_maps.win_rates(caption, summary["win_rates"], summary["agents"])
        path, title = workdir / "tournament.html", f"Tournament on {summary['game']}"
        page.render(path, "tournament.html", title=title, picture=picture, **summary)
        print(f"Report: {path}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
