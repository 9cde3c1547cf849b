"""Programs that play Go or Othello by GTP, or chess by UCI. One process plays a whole match."""

import abc
import contextlib
import re
from collections.abc import Iterator
from typing import Any

from experiments.errors import UserError
from experiments.evaluation.dialogue import Dialogue
from experiments.evaluation.outside_bots import RESIGN, MakeBot, Mover, OutsideBot, twin_of
from games import registry
from games.adapters.pgx_twins import lan, reopened
from games.contract import Game

PROTOCOLS = ("gtp:", "uci:")
GREETING_SECONDS, MOVE_SECONDS = 30.0, 600.0

_LIMITS = ("depth", "nodes", "movetime")


def player(name: str, game: Game) -> OutsideBot:
    """From `gtp:COMMAND`, or `uci:COMMAND` with any `;option=value` after it."""
    kinds: dict = {"go": _Go, "othello": _Othello} if name.startswith("gtp:") else {"chess": _Uci}
    spiel = twin_of(game, name).spiel
    if not (kind := kinds.get(spiel.get_type().short_name)):
        played = " or ".join(kinds)
        raise UserError(f"{name} plays {played}, and the game is {registry.name_of(game)}.")
    command, *settings = map(str.strip, name.partition(":")[2].rstrip("; ").split(";"))

    @contextlib.contextmanager
    def opened() -> Iterator[MakeBot]:
        with contextlib.closing(Dialogue(name, command)) as program:
            rules = spiel.get_parameters()
            bot = program.within(GREETING_SECONDS, lambda: kind(program, rules, settings))
            yield lambda *_: bot

    return OutsideBot(name, opened)


class _Gtp(Mover):
    """The program is told the whole game before each move, since games are played side by side."""

    _program: Dialogue

    def choose(self, state: Any, allowed: list[int], episode: object) -> int:
        return self._program.within(MOVE_SECONDS, lambda: self._move(state, allowed))

    @abc.abstractmethod
    def _move(self, state: Any, allowed: list[int]) -> int: ...

    def _generate(self, moves: list[str], command: str) -> str:
        for line in ("clear_board", *(f"play {move}" for move in moves)):
            self._ask(line)
        return self._ask(command).lower()

    def _offered(self, *commands: str) -> set[str]:
        return {x for x in commands if self._tell(f"known_command {x}").endswith("true")}

    def _tell(self, command: str) -> str:
        self._program.send(command)
        return self._program.expect("=", "?")

    def _ask(self, command: str) -> str:
        if (answer := self._tell(command)).startswith("?"):
            raise self._program.error(f"refused {command!r}: {answer[1:].strip()}")
        return answer[1:].strip()


class _Othello(_Gtp):
    """As in Quarry's extension of GTP, a pass is neither told nor asked for."""

    def __init__(self, program: Dialogue, rules: dict[str, Any], settings: list[str]) -> None:
        self._program = program
        game = ["set_game Othello"] * len(self._offered("set_game"))
        for command in (*game, *settings, "boardsize 8"):
            self._ask(command)

    def _move(self, state: Any, allowed: list[int]) -> int:
        legal = {state.action_to_string(action): action for action in allowed}
        if "pass" in legal:
            return legal["pass"]
        named = (
            (x.player, state.action_to_string(x.player, x.action)) for x in state.full_history()
        )
        moves = [f"{'BW'[player]} {square}" for player, square in named if square != "pass"]
        answer = self._generate(moves, f"genmove {'BW'[state.current_player()]}")
        return _known(self._program, answer, legal | {"resign": RESIGN})


class _Go(_Gtp):
    """Our boards are scored by area as they stand, so a program has to capture dead stones."""

    def __init__(self, program: Dialogue, rules: dict[str, Any], settings: list[str]) -> None:
        self._program = program
        if rules["handicap"]:
            raise UserError("A GTP program can only play Go without a handicap.")
        extras = ("kgs-rules", "kgs-genmove_cleanup", "restricted_genmove", "final_status_list")
        self._knows = self._offered(*extras)
        ours = [f"boardsize {rules['board_size']}", f"komi {rules['komi']}"]
        for command in (*settings, *["kgs-rules chinese"] * ("kgs-rules" in self._knows), *ours):
            self._ask(command)

    def _move(self, state: Any, allowed: list[int]) -> int:
        moves = [state.action_to_string(each.player, each.action) for each in state.full_history()]
        legal = {state.action_to_string(a)[2:].lower(): a for a in state.legal_actions()}
        colour = "BW"[state.current_player()]

        def generate(command: str, *vertices: str) -> str:
            return self._generate(moves, " ".join([command, colour, *vertices]))

        answer = generate("genmove")
        if answer == "pass" and "kgs-genmove_cleanup" in self._knows:
            answer = generate("kgs-genmove_cleanup")
        elif answer == "pass" and "final_status_list" in self._knows:
            owners = {move[2:].lower(): move[0] for move in moves}
            dead = self._tell("final_status_list dead") + " ".join(iter(self._program.line, ""))
            if any(owners.get(x, colour) != colour for x in re.findall(r"[a-z]\d+", dead.lower())):
                raise self._program.error(
                    "passed before it had captured the stones that it takes for dead, and here "
                    "they would count as alive. Start it with an option to capture them"
                )
        if answer in legal and legal[answer] not in allowed and "restricted_genmove" in self._knows:
            points = (x for x in legal if legal[x] in allowed and x != "pass")
            answer = generate("restricted_genmove", *points)
        return _known(self._program, answer, legal | {"resign": RESIGN})


class _Uci(Mover):
    """`depth`, `nodes` and `movetime` limit its search, by default to 100 milliseconds."""

    def __init__(self, program: Dialogue, rules: dict[str, Any], settings: list[str]) -> None:
        self._program, self._chess960 = program, rules.get("chess960", False)
        self._episode: object = None
        pairs = (setting.partition("=") for setting in settings)
        given = {name.strip().lower(): value.strip() for name, _, value in pairs}
        limits = {name: given.pop(name) for name in _LIMITS if name in given} or {"movetime": "100"}
        if not all(re.fullmatch("0*[1-9][0-9]{0,8}", limit) for limit in limits.values()):
            raise UserError(
                f"{', '.join(_LIMITS)} are from 1 to 999999999, unlike in {program.name}."
            )
        self._go = " ".join(["go", *(f"{name} {limit}" for name, limit in limits.items())])
        self._seconds = MOVE_SECONDS + int(limits.get("movetime", 0)) / 1000
        program.send("uci")
        offered = {}
        while (line := program.expect("uciok", "option ")) != "uciok":
            name, _, values = line.removeprefix("option name ").partition(" type ")
            offered[name.lower()] = name, values
        if {"uci_elo", "skill level"} <= {*given}:
            raise program.error("can follow UCI_Elo or Skill Level, but not both")
        needed = {}
        if "uci_elo" in given and "uci_limitstrength" in offered:  # or else the Elo is ignored
            needed["uci_limitstrength"] = "true"
        if self._chess960 or "uci_chess960" in given:
            needed["uci_chess960"] = str(self._chess960).lower()
        for key, value in (needed | given).items():
            if key not in offered:
                raise program.error(
                    f"has no option {key!r}. It has {[x for x, _ in offered.values()]}"
                )
            name, values = offered[key]
            if (spelt := _option(values, value)) is None or spelt != needed.get(key, spelt):
                raise program.error(
                    f"cannot take {name}={value} here. It takes: {needed.get(key, values)}"
                )
            program.send(f"setoption name {name}" + f" value {spelt}" * (values != "button"))
        self._wait()

    def choose(self, state: Any, allowed: list[int], episode: object) -> int:
        return self._program.within(self._seconds, lambda: self._move(state, episode))

    def _move(self, state: Any, episode: object) -> int:
        if episode != self._episode:  # the games of a match are played side by side
            self._episode = episode
            self._program.send("ucinewgame")
            self._wait()
        now, history, moves = state.get_game().new_initial_state(), state.history(), []
        if now.is_chance_node():
            now.apply_action(history.pop(0))
        start = f"fen {now}" if self._chess960 else "startpos"
        for action in history:
            moves.append(lan(now, action, self._chess960))
            now.apply_action(action)
        self._program.send(" ".join(["position", start, *["moves"] * bool(moves), *moves]))
        self._program.send(self._go)
        answer = "".join(self._program.expect("bestmove").split()[1:2])
        legal = {lan(now, each, self._chess960): each for each in reopened(now).legal_actions()}
        return _known(self._program, answer, legal)

    def _wait(self) -> None:
        self._program.send("isready")
        self._program.expect("readyok")


def _option(values: str, value: str) -> str | None:
    """A value as the program spells it, if the option's line after `type` allows it."""
    if values.startswith("spin"):
        bounds = dict(re.findall(r"\b(min|max) (-?\d+)", values))
        whole = re.fullmatch("[-+]?[0-9]+", value)
        inside = whole and int(bounds.get("min", value)) <= int(value) <= int(
            bounds.get("max", value)
        )
        return str(int(value)) if inside else None
    choices = ["true", "false"] if values.startswith("check") else values.split(" var ")[1:]
    return next((x for x in choices if x.lower() == value.lower()), None) if choices else value


def _known(program: Dialogue, answer: str, legal: dict[str, int]) -> int:
    if answer not in legal:
        raise program.error(f"answered {answer!r}, which is no legal move")
    return legal[answer]
