"""The error of games. It imports nothing, so an emulator's process can raise it."""


class GameError(ValueError):
    """A game cannot be made as asked, or breaks the contract."""
