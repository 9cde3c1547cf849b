"""Writes one tournament in each of the layouts and file formats that people keep."""

import csv
import io
import itertools

import numpy as np
import openpyxl

NAMES = ["Ann", "Zoë", "GPT 4 v2", "O'Neil, Pat", "张三", "a|b", "x_1", "Elo", "ppo-1e-3", "=1+1"]
GAMES = 20  # for each pair, so that every rate is exact in two decimals or three


def tournament(seed, size, numbered=False):
    """Names, and each player's wins and draws against each other one."""
    rng = np.random.default_rng(seed)
    names = rng.permutation([str(10 * i + 7) for i in range(9)] if numbered else NAMES)[:size]
    wins, draws = np.zeros((2, size, size), int)
    for i, j in itertools.combinations(range(size), 2):
        wins[i, j], wins[j, i], draws[i, j] = 1 + rng.multinomial(GAMES - 3, [0.4, 0.4, 0.2])
    # A triangle of payoffs without a negative one could not be told from one of win rates.
    wins[0, 1:3], wins[1:3, 0], draws[0, 1:3] = (3, 11), (15, 8), (2, 1)
    return names.tolist(), wins, draws + draws.T


def layouts(names, wins, draws):
    """Rows of cells, by the layout's name."""
    points, everyone = wins + draws / 2, range(len(names))
    rates, payoff = points / GAMES, (wins - wins.T) / GAMES
    pairs = list(itertools.combinations(everyone, 2))

    def matrix(values, diagonal, keep=lambda i, j: True, form=float, corner=""):
        def cell(i, j):
            return diagonal if i == j else form(values[i, j]) if keep(i, j) else ""

        return [[corner, *names], *([names[i], *(cell(i, j) for j in everyone)] for i in everyone)]

    def percent(rate):
        return f"{100 * rate:g}%"

    def by_pair(heads, *values):
        lines = ([names[i], names[j], *(v[i, j].item() for v in values)] for i, j in pairs)
        return [heads.split(), *lines]

    matches = [(i, j, 1) for i in everyone for j in everyone for _ in range(wins[i, j])]
    matches += [(i, j, 0) for i, j in pairs for _ in range(draws[i, j])]
    matches = [(j, i, -r) if n % 2 else (i, j, r) for n, (i, j, r) in enumerate(matches)]

    def by_match(heads, result):
        lines = ([names[i], names[j], *result(names[i], names[j], r)] for i, j, r in matches)
        return [heads.split(), *lines]

    whole, upper = matrix(rates, 0.5), matrix(rates, "", int.__lt__)
    chess = by_match("White Black Result", lambda a, b, r: [["1/2-1/2", "1-0", "0-1"][r]])
    return {
        "payoffs": matrix(payoff, 0),
        "payoffs, lower triangle": matrix(payoff, "", int.__gt__),
        "rates": whole,
        "rates, zero diagonal": matrix(rates, 0, corner="agent"),
        "rates, upper triangle": upper,
        "rates, trimmed triangle": [[row[0], *row[2:]] for row in upper[:-1]],
        "rates, columns reversed": [[row[0], *row[:0:-1]] for row in whole],
        "rates, Elo beside": [[*row, 1500 + i if i else "Overall"] for i, row in enumerate(whole)],
        "rates, indexed": [
            [i - 1 if i else "", *row] for i, row in enumerate(matrix(rates, 0.5, corner="name"))
        ],
        "percent": matrix(rates, "-", form=percent),
        "percent, without the draws": matrix(wins / GAMES, "-", form=percent),
        "points": matrix(points, "x"),
        "points, zero diagonal": matrix(points, 0),
        "points, even diagonal": matrix(points, GAMES // 2),
        "pairs, wins": by_pair("home away home_wins away_wins", points, points.T),
        "pairs, wins swapped": by_pair("home away away_wins home_wins", points.T, points),
        "pairs, record": by_pair("player opponent wins draws losses", wins, draws, wins.T),
        "pairs, wins of games": by_pair("p1 p2 wins games", points, points + points.T),
        "pairs, rate": by_pair("agent_a agent_b win_rate", rates),
        "pairs, payoff": by_pair("row column payoff", payoff),
        "matches, chess": chess,
        "matches, dated": [["2026-01-02" if i else "Date", *row] for i, row in enumerate(chess)],
        "matches, points": by_match("player1 player2 result", lambda a, b, r: [(1 + r) / 2]),
        "matches, signs": by_match("player1 player2 outcome", lambda a, b, r: [r]),
        "matches, letters": by_match("player opponent result", lambda a, b, r: ["DWL"[r]]),
        "matches, winner": by_match("home away winner", lambda a, b, r: [["draw", a, b][r]]),
        "matches, seat": by_match(
            "model_a model_b winner", lambda a, b, r: [["tie", "model_a", "model_b"][r]]
        ),
        "matches, goals": by_match("home away home_goals away_goals", lambda a, b, r: [2 + r, 2]),
    }


def _delimited(separator, encoding, mark="."):
    def write(rows):
        text = io.StringIO()
        rows = ([str(x).replace(".", mark) if type(x) is float else x for x in r] for r in rows)
        csv.writer(text, delimiter=separator).writerows(rows)
        return text.getvalue().encode(encoding)

    return write


def markdown(rows):
    lines = ["| " + " | ".join(str(x).replace("|", r"\|") for x in row) + " |" for row in rows]
    lines.insert(1, "|:---" * len(rows[0]) + "|")
    return "\n".join(["# Results", "", *lines, "", "Played in 2026, at home."]).encode()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    for cell in itertools.chain(*book.active.iter_rows()):
        cell.data_type = cell.data_type.replace("f", "s")
    book.create_sheet("Unused")
    book.save(file)
    return file.getvalue()


FORMATS = {
    "comma.csv": _delimited(",", "utf-8"),
    "semicolon.csv": _delimited(";", "utf-8-sig", ","),
    "tab.txt": _delimited("\t", "utf-16"),
    "titled.csv": lambda rows: _delimited(",", "utf-8")([["Cup"], [], *rows, [], ["By Ann"]]),
    "page.md": markdown,
    "book.xlsx": workbook,
}
