"""Phantom tic-tac-toe in the registry."""

from games.entry import Entry
from games.phantom_ttt.game import PhantomTicTacToe

PHANTOM_TTT = Entry(make=lambda *_: PhantomTicTacToe(), names=("phantom_ttt",))
