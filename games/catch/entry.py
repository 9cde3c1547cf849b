"""Catch in the registry."""

from games.catch.game import Catch
from games.entry import Entry

CATCH = Entry(make=lambda *_: Catch(), names=("catch",))
