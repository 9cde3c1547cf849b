"""Programs that play Go by GTP, or chess by UCI. One process plays all the games of a match."""

import contextlib
import functools
import queue
import shlex
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

from experiments.errors import UserError
from experiments.evaluation.outside_bots import MakeBot, OutsideBot, twin_of
from games import patience, registry
from games.adapters.open_spiel_reading import pyspiel
from games.contract import Game

PROTOCOLS = ("gtp:", "uci:")
GREETING_SECONDS, MOVE_SECONDS = 30.0, 600.0

_LIMITS = ("depth", "nodes", "movetime")


def player(name: str, game: Game) -> OutsideBot:
    """From `gtp:COMMAND`, or `uci:COMMAND` with any `;option=value` after it."""
    kind, played = (_Gtp, "go") if name.startswith("gtp:") else (_Uci, "chess")
    spiel = twin_of(game, name).spiel
    if spiel.get_type().short_name != played:
        raise UserError(f"{name} plays {played}, and the game is {registry.name_of(game)}.")
    command, *settings = name.partition(":")[2].split(";")

    @contextlib.contextmanager
    def opened() -> Iterator[MakeBot]:
        with contextlib.closing(_Process(command)) as process:
            bot = kind(process, spiel, settings)
            yield lambda *_: bot

    return OutsideBot(name, opened)


class _Process:
    """Exchanges lines with a program, and names it if it ends or falls silent."""

    def __init__(self, command: str) -> None:
        self.name, self._lines = command, queue.SimpleQueue[str | None]()
        try:
            self._process = subprocess.Popen(
                shlex.split(command) or [""],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                errors="replace",
            )
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot start {command!r}: {error}. Is it on the PATH?") from None
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, line: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # `expect` will say that it has ended
            print(line, file=self._process.stdin, flush=True)

    def expect(self, *starts: str, seconds: float) -> str:
        """The next line with one of these starts."""
        try:
            while (line := patience.get(self._lines, seconds)) is not None:
                if line.startswith(starts):
                    return line.strip()
        except queue.Empty:
            raise UserError(
                f"{self.name} gave no answer in {seconds:.0f} seconds. Does it speak this protocol?"
            ) from None
        raise UserError(f"{self.name} ended with the exit code {self._process.wait()}.")

    def close(self) -> None:
        self.send("quit")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)
        self._lines.put(None)


class _Stateless:
    """A bot that is sent the whole game with each question."""

    def restart(self) -> None:
        """It keeps nothing."""

    def inform_action(self, state: Any, player: int, action: int) -> None:
        """It reads the state's history."""

    def provides_policy(self) -> bool:
        return False


class _Gtp(_Stateless):
    """A program that resigns passes, and the board is scored as it stands."""

    def __init__(self, process: _Process, spiel: Any, settings: list[str]) -> None:
        self._process, self._spiel, rules = process, spiel, spiel.get_parameters()
        if rules["handicap"]:
            raise UserError("A GTP program can only play Go without a handicap.")
        for command in (f"boardsize {rules['board_size']}", f"komi {rules['komi']}", *settings):
            self._ask(command, GREETING_SECONDS)

    def step(self, state: Any) -> int:
        self._ask("clear_board")
        for move in state.full_history():
            self._ask(f"play {state.action_to_string(move.player, move.action)}")
        answer = self._ask(f"genmove {'BW'[state.current_player()]}").lower()
        legal = {state.action_to_string(a)[2:].lower(): a for a in state.legal_actions()}
        return _known(self._process, "pass" if answer == "resign" else answer, legal)

    def _ask(self, command: str, seconds: float = MOVE_SECONDS) -> str:
        self._process.send(command)
        answer = self._process.expect("=", "?", seconds=seconds)
        if answer.startswith("?"):
            raise UserError(f"{self._process.name} refused {command!r}: {answer[1:].strip()}.")
        return answer[1:].strip()


class _Uci(_Stateless):
    """`depth`, `nodes` and `movetime` limit its search, by default to 100 milliseconds."""

    def __init__(self, process: _Process, spiel: Any, settings: list[str]) -> None:
        self._process, self._spiel = process, spiel
        given = {name.strip(): value for name, _, value in (x.partition("=") for x in settings)}
        limits = [f"{name} {given.pop(name)}" for name in _LIMITS if name in given]
        if not all(limit.split()[-1].isdecimal() for limit in limits):
            raise UserError(f"{', '.join(_LIMITS)} are whole numbers, as in uci:stockfish;depth=4.")
        self._go = f"go {' '.join(limits) or 'movetime 100'}"
        expect, offered = functools.partial(process.expect, seconds=GREETING_SECONDS), []
        process.send("uci")
        while (line := expect("uciok", "option name ")) != "uciok":
            offered.append(line.removeprefix("option name ").partition(" type ")[0])
        for name, value in given.items():
            if name.lower() not in map(str.lower, offered):
                raise UserError(f"{process.name} has no option {name!r}. It has {offered}.")
            process.send(f"setoption name {name} value {value}")
        process.send("isready")
        expect("readyok")

    def step(self, state: Any) -> int:
        now, moves = self._spiel.new_initial_state(), []
        for action in state.history():
            moves.append(_notation(now, action))
            now.apply_action(action)
        self._process.send(" ".join(["position startpos", *["moves"] * bool(moves), *moves]))
        self._process.send(self._go)
        answer = self._process.expect("bestmove ", seconds=MOVE_SECONDS).split()[1]
        return _known(self._process, answer, {_notation(now, a): a for a in now.legal_actions()})


def _notation(state: Any, action: int) -> str:
    return pyspiel().chess.action_to_move(action, state.board()).to_lan()


def _known(process: _Process, answer: str, legal: dict[str, int]) -> int:
    if answer not in legal:
        raise UserError(f"{process.name} answered {answer!r}, which is no legal move.")
    return legal[answer]
