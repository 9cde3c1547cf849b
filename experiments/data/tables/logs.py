"""Finds the games in what tournament programs write: PGN, and MicroRTS's `tournament.csv`."""

import re

from games.records.pgn import TAG

_MICRORTS = re.compile(r"\w+Tournament\s+AIs\n(.*?)(?:opponent AIs\n(.*?))?maps\n", re.S)
_MICRORTS_GAME = re.compile(r"\d+\t\d+\t(\d+)\t(\d+)\t\d+\t(-1|0|1)\t")


def rows(text: str) -> dict[int, list[str]]:
    """A heading and the games, by their line's number, or nothing if the text is of neither."""
    if listed := _MICRORTS.match(text):
        one, two = (re.findall(r"[^\t\n]+", names or listed[1]) for names in listed.groups())
        games = enumerate(map(_MICRORTS_GAME.match, text.partition("\nWins:")[0].split("\n")), 1)
        winners = {"0": "win", "1": "loss", "-1": "draw"}
        return {0: ["first", "second", "result"]} | {
            line: [one[int(game[1])], two[int(game[2])], winners[game[3]]]
            for line, game in games
            if game
        }
    found, line, place = {}, 1, 0
    for block in re.finditer(rf"(?m)^[ \t]*(?:{TAG.pattern})+", text):
        line, place = line + text.count("\n", place, block.start()), block.start()
        tags = {name: re.sub(r"\\(.)", r"\1", value) for name, value in TAG.findall(block[0])}
        if len(seats := [name for name in tags if name in ("White", "Black")]) == 2:
            # Chess gives White's point first. Othello gives the discs in the order of its tags.
            result = tags.get("Result", "*")
            seats = ["White", "Black"] if result in ("1-0", "0-1", "1/2-1/2") else seats
            names = [tags[seat] for seat in seats]
            found[line] = [*names, "*" if "?" in names else result]
    return {0: ["first", "second", "score"]} | found if found else {}
