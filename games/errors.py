"""The error of games. It imports no library, so an emulator's process can raise it."""

import difflib
from collections.abc import Iterable


class GameError(ValueError):
    """A game cannot be made as asked, or breaks the contract."""


def suggest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence with the nearest known name, or nothing if none is near."""
    by_lower = {other.lower(): other for other in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    return f" Did you mean {prefix}{by_lower[nearest[0]]}?" if nearest else ""
