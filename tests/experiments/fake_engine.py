"""A program that speaks GTP and UCI: `fake_engine.py LOG ANSWER...`.

It logs each command, and gives the answers in turn as its moves, the last one for ever.
"""

import itertools
import os
import sys
import time
from pathlib import Path

OPTIONS = """\
option name UCI_Elo type spin default 1350 min 1350 max 2850
option name UCI_LimitStrength type check default false
option name Skill Level type spin default 20 min 0 max 20
option name Style type combo default Solid var Solid var Very Risky
option name Clear Hash type button
uciok"""

log, *moves = sys.argv[1:]
answers = itertools.chain(moves, itertools.repeat(moves[-1]))
with Path(log).open("a", buffering=1) as file:
    for line in sys.stdin:
        file.write(line)
        if (word := line.split()[0]) == "quit":
            break
        answer = next(answers) if word in ("go", "genmove") else ""
        while answer == "babble":
            print("info depth 1", flush=True)
            time.sleep(0.01)
        if answer == "hush":
            os.close(1)
            time.sleep(60)
        if answer == "die":
            sys.exit("out of memory")
        replies = {"uci": OPTIONS, "isready": "readyok", "go": f"bestmove {answer}"}
        replies["known_command"] = f"= {str('final_status_list' in line).lower()}\n"
        replies["final_status_list"] = "= E5\nA1\n"
        if word not in ("setoption", "ucinewgame", "position"):
            print(replies.get(word, f"= {answer}\n"), flush=True)
