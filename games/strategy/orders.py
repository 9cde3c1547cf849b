"""The form of a strategy game in which every idle unit takes an order of its own, as in MicroRTS.

It is the other form that AlphaStar's network plays. The observation has the parts of
`commands`, but for its masks. An action is K orders: the head `order_00` is for entity 0, and
so on. Choice 0 is to wait, and is the only one of a head whose entity takes no order now.

| part | shape | content |
|---|---|---|
| `masks/cell` | `[K, A]` | the cell on which each order acts |
| `masks/claims` | `[A]` | whether an order needs that cell to itself |
| `masks/cost` | `[A]` | what it costs |
| `masks/budget` | `[]` | what all of them may cost together |

`legal` has each order that would be legal alone. The network leaves out those that conflict with
its earlier choices, and a game must put up with players who do not.
"""

from collections.abc import Iterable

import numpy as np

from games.contract import Action, Array


def names(count: int) -> list[str]:
    """Of the heads, in the order in which they are chosen."""
    return [f"order_{index:02}" for index in range(count)]


def are_orders(heads: Iterable[str]) -> bool:
    """Whether these are the heads of such a game."""
    return (found := sorted(heads)) == names(len(found))


def still_open(masks: dict[str, Array], cells: Array, claimed: Array, spent: Array) -> Array:
    """`[M, A]`: the orders on these `cells` that the `[M, K]` claims and the spending allow."""
    taken = (cells[..., None] == claimed[:, None]).any(axis=-1) & masks["claims"]
    return ~taken & (masks["cost"] <= (masks["budget"] - spent).clip(0)[:, None])


def used(masks: dict[str, Array], legal: dict[str, Array], action: Action) -> dict[str, Array]:
    """Which of the `[T]` choices of each head were decisions, and fitted with those before."""
    flags, steps = {}, np.arange(len(masks["budget"]))
    claimed, spent = np.full((len(steps), len(action)), -1), np.zeros(len(steps), int)
    for index, head in enumerate(sorted(action)):
        cells, chosen = masks["cell"][:, index], (steps, action[head])
        offered = legal[head] & still_open(masks, cells, claimed, spent)
        flags[head] = offered[chosen] & (offered.sum(axis=1) > 1)
        claimed[:, index] = np.where(masks["claims"][chosen] & flags[head], cells[chosen], -1)
        spent += masks["cost"][chosen] * flags[head]
    return flags
