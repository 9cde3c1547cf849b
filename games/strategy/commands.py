"""The form of a real-time strategy game: what AlphaStar's network needs of a spec.

An action is a command. Its heads, in the order in which they are chosen, are `action_type`,
`delay`, `queued`, `selected_00` and on, `target_unit` and `target_point`. Choice 0 of a pointer
means none, or the end of the selection; choice i + 1 is entity i, or cell i of the map in rows.
An argument that a command does not use is 0.

The observation, for A types, N entities and a map of H × W cells:

| part | shape | content |
|---|---|---|
| `entities` | `[N, F]` | the first number is 0 for padding |
| `cells` | `[N]` | where each entity is |
| `map` | `[H, W, C]` | layers; H and W are multiples of 8 |
| `scalars/NAME` | any | all else that the player knows |
| `scalars/races` | `[2, R]` | if the game has races: one-hot, its own and the opponent's |
| `masks/select`, `masks/target` | `[A, N]` | the entities that each type can select, or target |
| `masks/point` | `[A, H·W]` | the cells that it can target |
| `masks/several`, `masks/queued` | `[A]` | whether it can select more than one, or be queued |
| `z/NAME`, `so_far/NAME` | | the strategy to follow, and the player's own; see `games.strategy` |
| `coaching/rewards/NAME` | `[]` | the last step's pseudo-reward for each part of z |
| `coaching/active/NAME` | `[]` | whether it counts in this episode |
| `coaching/opening` | `[]` | whether it is early in an episode that has a z |

A type uses an argument if its mask offers anything. `legal` is the union over the types, so a game
must put up with a command whose parts do not fit together. No policy reads `coaching`.
"""

from typing import Any

import jax.numpy as jnp

from games.contract import Action, Array, Spec
from games.strategy import orders

TYPE, DELAY, QUEUED = "action_type", "delay", "queued"
TARGET_UNIT, TARGET_POINT = "target_unit", "target_point"
_PARTS = {"entities", "cells", "map", "scalars", "masks", "z", "so_far", "coaching"}


def heads(types: int, delays: int, selections: int, entities: int, cells: int) -> dict[str, int]:
    """A spec's `actions`."""
    pointers = [*(f"selected_{index:02}" for index in range(selections)), TARGET_UNIT]
    sizes = {TYPE: types, DELAY: delays, QUEUED: 2} | dict.fromkeys(pointers, entities + 1)
    return sizes | {TARGET_POINT: cells + 1}


def selections(heads: Any) -> list[str]:
    """The heads that select units, in order."""
    return sorted(head for head in heads if head.startswith("selected_"))


def has_form(spec: Spec) -> bool:
    """Whether a game is played by such commands, or by the orders of `games.strategy.orders`."""
    parts = spec.observation if isinstance(spec.observation, dict) else {}
    named = {*spec.actions} - {*selections(spec.actions)}
    commanded = named == {TYPE, DELAY, QUEUED, TARGET_UNIT, TARGET_POINT}
    return {*parts} == _PARTS and (commanded or orders.are_orders(spec.actions))


def leading(heads: Any) -> list[str]:
    """The heads that say what to do, as against their arguments."""
    return [TYPE] if TYPE in heads else sorted(heads)


def groups(heads: Any) -> list[list[str]]:
    """The heads that AlphaStar's off-policy corrections take to be independent of each other."""
    first = [leading(heads), *[[DELAY]] * (DELAY in heads)]
    arguments = [head for head in heads if not any(head in group for group in first)]
    return [*first, arguments] if arguments else first


def legal(masks: dict[str, Array], types: Array, delays: Array, heads: Any) -> dict[str, Array]:
    """One player's legal choices, given the `[A]` types and `[D]` delays on offer."""

    def any_type(mask: Array) -> Array:
        return jnp.append(True, (mask & types[:, None]).any(axis=0))

    offers = {QUEUED: masks["queued"][:, None], TARGET_UNIT: masks["target"]}
    offers |= {TARGET_POINT: masks["point"]}
    choices = {TYPE: types, DELAY: delays} | {head: any_type(m) for head, m in offers.items()}
    return choices | dict.fromkeys(selections(heads), any_type(masks["select"]))


def used(masks: dict[str, Array], legal: dict[str, Array], action: Action) -> dict[str, Array]:
    """Which of the `[T]` choices of each head were decisions, and not forced."""
    if orders.are_orders(action):
        return orders.used(masks, legal, action)
    of_type = {name: mask[range(len(mask)), action[TYPE]] for name, mask in masks.items()}
    flags = {head: legal[head].sum(axis=-1) > 1 for head in (TYPE, DELAY)}
    flags[QUEUED] = of_type["queued"]
    flags[TARGET_UNIT] = of_type["target"].any(axis=-1)
    flags[TARGET_POINT] = of_type["point"].any(axis=-1)
    selecting = of_type["select"].any(axis=-1)
    for head in selections(action):
        flags[head], selecting = selecting, selecting & of_type["several"] & (action[head] > 0)
    return flags
