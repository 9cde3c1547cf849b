"""Slime Volleyball in the registry: ours for two, and the original against its baseline."""

from games.contract import Game
from games.entry import Entry, NoOptions

_OURS, _ORIGINAL = "slime_volley", "slimevolleygym"


def _make(name: str, _: NoOptions) -> Game:
    if name == _ORIGINAL:
        from games.slime_volley import original

        return original.make()
    from games.slime_volley.game import SlimeVolley

    return SlimeVolley()


SLIME_VOLLEY = Entry(make=_make, names=(_OURS, _ORIGINAL), for_two=lambda _: _OURS)
