"""Recognises the results of a release that kept no ledger of the files that it wrote."""

import re
from pathlib import Path

_SWEEP = r'"seeds": \[[^]]*],\s*"variants"'
_STARTS = {
    "brute": r'"steps": \d+,\s*"steps_per_second": \S+\s*"training_episodes"',
    "evaluate": r'"game": .*\s*"sticky_actions"',
    "export": r'"format": 1,\s*"agent"',
    "imitation_study": r'"seeds": \d+,\s*"episodes": \d+,\s*"variants"',
    "league_study": r'"total_steps": \d+,\s*"seeds"',
    "matrix_study": r'"at_iterations"',
    "rate": r'"players": \d+,\s*"cyclicity"',
    "reinforce": _SWEEP,
    "self_play": _SWEEP,
    "strategy": r'"games": \d+,\s*"skipped"',
}


def wrote(script: str, folder: Path) -> bool:
    """Whether the folder has a summary that begins as those of this script did."""
    paths = filter(Path.is_file, (folder / "summary.json", folder / f"{script}.json"))
    start = rb"{\s*" + _STARTS.get(script, "(?!)").encode()
    return any(re.match(start, path.read_bytes()) for path in paths)
