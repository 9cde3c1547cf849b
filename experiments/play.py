"""Lets you play against an agent or the game's own opponent, in a terminal or in a browser.

python experiments/play.py --agent=connect_four --simulations=200 --browser
python experiments/play.py --agent=ministar_zerg --browser
python experiments/play.py --agent=ice_hockey
python experiments/play.py --agent=n64_fighter --episodes=3
python experiments/play.py --game=n64_fighter --workdir=runs/my_play
"""

import contextlib
import dataclasses
import functools
import itertools
import secrets
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from agents import Agent
from experiments.browser import mind
from experiments.browser.person import AtPage
from experiments.browser.server import MAX_VISITORS, Server
from experiments.browser.visit import Visit
from experiments.data.demonstrations import recording, store
from experiments.errors import UserError
from experiments.evaluation import matches
from experiments.evaluation.players import Contestant
from experiments.evaluation.terminal import Terminal
from experiments.flags import flagfile, players, script
from experiments.flags.game import StoredGameFlags, check_named
from experiments.flags.options import option
from experiments.runs import files, process
from experiments.runs.folder import RunFolder
from experiments.runs.specs import GameSettings
from games import Spec, registry
from games.capabilities import HasControls, HasNotation, TakesTurns
from games.contract import Game
from games.episodes import Episode

__all__ = ["Config", "main", "run"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(StoredGameFlags):
    """The flags of this script; `--help` explains each."""

    TOPIC = "The match"

    agent: str = option(
        "", "Your opponent, as evaluate.py names it; empty means the game's own.", common=True
    )
    simulations: int = option(0, "The number of positions that the agent searches a move.", low=0)
    seat: int | None = option(
        None, "Your seat; in a turn-based game, unset means 0, the first.", low=0
    )
    browser: bool = option(
        False,
        "Whether you play in a page until Ctrl-C. Games with controls always use one.",
        common=True,
        local=True,
    )
    port: int = option(0, "The page's port; 0 means a free one.", low=0, high=65535, local=True)
    share: bool = option(
        False, "Whether other machines may open the page, by its link.", local=True
    )
    episodes: int | None = option(
        None,
        "The number of episodes; unset means one, or with --browser no limit.",
        low=1,
        high=10_000,
    )
    seed: int | None = option(
        None, "The seed of the games; unset means a new one.", low=0, high=2**31 - 1
    )
    workdir: str = option("", "The folder of demonstrations to which your play is added.")
    rating: float | None = option(
        None, "The rating that is stored with each episode, for --min_rating."
    )


def run(config: Config) -> script.Summary:
    """Returns your score and outcome in each episode. One that you stop has no outcome."""
    process.cache_compilations()
    config, game, (opponent,) = players.gather([config.agent or "random"], _for_two(config))
    settings = GameSettings.of(vars(config))
    is_typed = isinstance(game, TakesTurns | HasNotation) and not isinstance(game, HasControls)
    if game.spec.bounds:
        raise UserError(f"{config.game} has continuous actions. --bins=11 makes them buttons.")
    if config.share and not config.browser:
        raise UserError("--share needs --browser.")
    searching = players.searching(game, opponent, config.simulations)
    if bool(config.agent) != (game.spec.players > 1):
        advice = "so --agent has none" if config.agent else "so name an --agent, or random"
        raise UserError(f"{config.game} has {game.spec.players} seat(s), {advice}.")
    usual = int(isinstance(game, HasControls) and bool(config.agent) and opponent != "scripted")
    if (seat := usual if config.seat is None else config.seat) >= game.spec.players:
        raise UserError(f"{config.game} has no seat {seat}; seats are counted from 0.")
    seed = secrets.randbits(31) if config.seed is None else config.seed
    folder, summary = Path(config.workdir).expanduser(), dict[str, Any](scores=[], outcomes=[])

    lock = threading.Lock()

    def keep(episode: Episode) -> None:
        with lock:
            print(f"You scored {episode.score:+.3g}.", file=sys.stderr)
            summary["scores"].append(episode.score)
            summary["outcomes"].append(None if np.isnan(episode.outcome) else episode.outcome)
            if config.workdir:
                rating = np.nan if config.rating is None else config.rating
                store.write(_free_path(folder), episode._replace(rating=rating))
                files.write_json(folder / "summary.json", summary)

    with contextlib.ExitStack() as stack:
        if config.workdir:
            _check_set(folder, settings, game.spec)
            stack.enter_context(
                RunFolder(folder, "play", flagfile.dumps(config)).opened()
            ).describe()
            store.write_description(folder, store.Description(settings, game.spec, "person"))
        if is_typed and not config.browser:
            with _engine(game, config.episodes or 1, seat) as engine:
                moments = engine.moments(person := Terminal(), searching, seed)
                for episode in _episodes(moments, person, game.spec):
                    keep(episode)
        else:
            _Table(config, game, opponent, seat, seed, keep).serve()
    return {"game": config.game, "episodes": len(summary["scores"])} | summary


@dataclasses.dataclass
class _Table:
    """Gives each visitor games of their own. Without `--browser`, the first visit is all."""

    config: Config
    game: Game
    opponent: Contestant
    seat: int
    seed: int
    keep: Callable[[Episode], None]

    def serve(self) -> None:
        config, self._games, self._ended = self.config, itertools.count(), itertools.count(1)
        visitors = MAX_VISITORS if config.browser else 1
        self._server = Server(config.port, config.share, visitors)
        with ThreadPoolExecutor(visitors) as threads, self._server:
            hosted = [threads.submit(self._host, visit) for visit in self._server.visits()]
        for each in hosted:
            each.result()

    def _host(self, visit: Visit) -> None:
        """A game that fails ends its own visit, and no other."""
        try:
            with contextlib.ExitStack() as stack:
                engine = functools.cache(
                    lambda seat: stack.enter_context(_engine(self.game, 1, seat))
                )
                seat = self.seat
                while not visit.closed:
                    seat = self._play(visit, engine(seat), seat)
        except Exception as error:
            visit.tell("The game has failed. Its terminal says why.")
            if not self.config.browser:
                raise
            traceback.print_exception(error)
        finally:
            visit.close()
            if not self.config.browser:
                self._server.stop()

    def _play(self, visit: Visit, engine: matches.Engine, seat: int) -> int:
        """One game. Returns the person's seat in the next."""
        config, seed, rival = (
            self.config,
            matches.seed_for(self.seed, next(self._games)),
            self.opponent,
        )
        rival = mind.member(rival, int(not seat), seed) if isinstance(rival, Agent) else rival
        person = AtPage(visit, config.game, rival)
        moments = engine.moments(
            person, players.searching(self.game, rival, config.simulations), seed
        )
        for episode in _episodes(moments, person, self.game.spec):
            if not person.closed or (visit.closed and not config.browser):
                self.keep(episode)
                if next(self._ended) == (config.episodes or int(not config.browser)):
                    self._server.stop()
        if config.browser:
            person.wait()
        return seat if person.next_seat is None else person.next_seat


def _engine(game: Game, episodes: int, seat: int) -> matches.Engine:
    return matches.Engine(game, episodes, at_once=1, seats=[seat], opening_moves=0)


def _for_two(config: Config) -> Config:
    """An agent of a game for one meets a person in that game's version for two."""
    if config.game:
        return config
    if not players.is_stored(config.agent or "random"):
        raise UserError("Name an --agent to play against, or a --game.")
    stored = players.load(config.agent, config.torso).settings.game
    check_named(stored, "", "This agent")
    return dataclasses.replace(config, game=registry.for_two(stored))


def _episodes(
    moments: Iterable[matches.Moment], person: AtPage | Terminal, spec: Spec
) -> Iterator[Episode]:
    """An episode in which the person stops is kept up to there."""
    stopped = False

    def until_closed() -> Iterator[matches.Moment]:
        nonlocal stopped
        for moment in moments:
            if stopped := bool(person.closed and (moment.step.valid & ~moment.step.last).all()):
                moment = moment._replace(step=moment.step._replace(truncated=np.ones(1, bool)))
            yield moment
            if person.closed:
                return

    for episode in recording.record(until_closed(), spec):
        yield episode._replace(outcome=np.nan) if stopped else episode


def _check_set(folder: Path, settings: GameSettings, spec: Spec) -> None:
    if store.paths(folder):
        found = store.describe(folder)
        store.check_same(found.spec, spec, f"{folder} and this game")
        if found.settings != settings:
            raise UserError(f"{folder} holds play of another game or settings. Change --workdir.")


def _free_path(folder: Path) -> Path:
    paths = (folder / store.EPISODES / f"{index:06}.npz" for index in itertools.count())
    return next(path for path in paths if not path.exists())


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the script on `argv`, or on the command line."""
    script.execute(Config, run, argv, __doc__)


if __name__ == "__main__":
    main()
