"""What a release shows of the environments in `foreign`.

`readings_14b2056.json` is the output of this file, run with that commit's packages on the path.
"""

import contextlib
import json
import zlib

import jax
import numpy as np

import games
from experiments.runs import specs
from games import wrappers
from tests.games import foreign

NAMES = [
    *(f"shows(kind={kind})" for kind in foreign.SPACES),
    *("Masked", "Masked(sizes=(3,4),form=tuple)", "Masked(sizes=(3,4),place=info)"),
    *("Pair", "Pair(kind=stacked_colour)", "Pair(kind=bits)", "Flawed(flaw=indices)"),
]


def checksum(game):
    """Of the bytes of the first three observations."""
    action = dict.fromkeys(game.spec.actions, np.zeros((1, game.spec.players), np.int32))
    with contextlib.closing(games.open_pool(game, 1, 0)) as pool:
        steps = [pool.reset(), pool.step(action), pool.step(action)]
    return zlib.crc32(b"".join(x.tobytes() for s in steps for x in jax.tree.leaves(s.observation)))


def _record(name):
    # That release's factories take no arguments.
    words = {word: word for word in (*foreign.SPACES, "tuple", "info", "indices")}
    call = name if "(" in name else f"{name}()"
    foreign.chosen = lambda: eval(call, vars(foreign) | words)
    game = games.make("tests.games.foreign:chosen")
    variants = [game, wrappers.wrap(game, 3, True)] if name == "Masked" else [game]
    return [
        {"name": name, "spec": specs.spec_to_json(each.spec), "checksum": checksum(each)}
        for each in variants
    ]


if __name__ == "__main__":
    rows = [json.dumps(row) for name in NAMES for row in _record(name)]
    print("[\n" + ",\n".join(rows) + "\n]")
