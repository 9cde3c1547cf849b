"""The libraries and files that only some games need."""

import importlib
import os
from pathlib import Path
from typing import Any

from games.contract import GameError


def load(module: str, extra: str, who: str = "This game") -> Any:
    """The module, or one line that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise GameError(
            f'{who} needs {module}: in the checkout, `pip install ".[{extra}]"` or '
            f"`uv run --extra {extra}`."
        ) from None


def envpool() -> Any:
    """It is installed with Scrimmage wherever it has a wheel."""
    try:
        return importlib.import_module("envpool")
    except ImportError:
        raise GameError(
            "This game needs envpool, which is installed on Linux and on Apple silicon, for Python "
            "3.12 to 3.14. On Windows, use WSL."
        ) from None


def cache() -> Path:
    """The folder in which Scrimmage keeps what it can fetch or compile again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scrimmage"
