"""Lays out the agents of a multi-agent environment as the players of a game, in NumPy or in JAX."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from games.adapters.actions import ActionCode
from games.adapters.grouping import Sides
from games.contract import Action, Spec


@dataclasses.dataclass(frozen=True, eq=False)
class Teams:
    """Each side is a seat. Smaller teams are filled up with agents that see and do nothing.

    Agents that see the same shapes share a part of the observation, which is `view` if all do, and
    else `view_0`, `view_1` and so on. An agent's other views are blank. Heads of the same name are
    one, as wide as any needs. If every side is one agent, there is no axis of agents.

    Attributes:
        shapes: Those of each agent's observation.
        codes: Each agent's action.
        shown: If the environment plays the later sides itself, the number of the others.
    """

    sides: Sides
    shapes: Mapping[Any, Any]
    codes: Mapping[Any, ActionCode]
    shown: int | None = None

    @functools.cached_property
    def places(self) -> dict[Any, tuple[int, ...]]:
        """Each agent's seat, and its slot if there are teams."""
        length = 1 + bool(self._size)
        return {x: (i, k)[:length] for i, side in enumerate(self.sides) for k, x in enumerate(side)}

    @functools.cached_property
    def spec(self) -> Spec:
        """With the views alone as its observation."""
        team, actions, bounds = (self._size,) * bool(self._size), dict[str, int](), dict[str, Any]()
        for agent, names in self._heads.items():
            for own, head in names.items():
                actions[head] = max(actions.get(head, 1), self.codes[agent].heads[own])
            bounds |= {names[own]: ends for own, ends in self.codes[agent].bounds.items()}
        views = {view: self.shapes[agent] for agent, view in self._views.items()}
        return Spec(
            observation=jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(team + x.shape, x.dtype), views
            ),
            actions=actions,
            players=len(self.sides[: self.shown]),
            has_winner=len(self.sides) > 1,
            agents=self._size,
            bounds=bounds,
        )

    def views(self, seen: Mapping[Any, Any], xp: Any = np) -> dict[str, Any]:
        """`[P, n, ...]`, from the observations of the agents that have one."""
        found = {}
        for view, like in {view: self.shapes[x] for x, view in self._views.items()}.items():
            blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), like)
            own = {agent: x for agent, x in seen.items() if self._views[agent] == view}
            found[view] = self._stacked(own, blank, xp)
        return found

    def legal(self, moves: Mapping[Any, Action], xp: Any = np) -> Action:
        """From the legal actions of the agents that act. Any other head allows its first choice."""
        sizes, bounds = self.spec.actions, self.spec.bounds
        idle = {head: np.arange(size) < (head not in bounds) for head, size in sizes.items()}

        def widened(head: str, row: Any) -> Any:
            return row if len(row) == sizes[head] else xp.pad(row, (0, sizes[head] - len(row)))

        rows = {
            agent: idle
            | {head: widened(head, own[name]) for name, head in self._heads[agent].items()}
            for agent, own in moves.items()
        }
        return self._stacked(rows, idle, xp)

    def action(self, action: Action, agent: Any) -> Any:
        """What the environment is given for one agent."""
        own = {name: action[head][self.places[agent]] for name, head in self._heads[agent].items()}
        return self.codes[agent].decode(own)

    def means(self, numbers: Mapping[Any, Any], xp: Any = np) -> Any:
        """`[P]`, of a number for each agent. One that has none counts as 0."""
        rows = ([numbers.get(agent, 0) for agent in side] for side in self.sides[: self.shown])
        return xp.stack([xp.asarray(row, np.float32).mean() for row in rows])

    @functools.cached_property
    def _size(self) -> int:
        return size if (size := max(map(len, self.sides))) > 1 else 0

    @functools.cached_property
    def _views(self) -> dict[Any, str]:
        shapes = [self.shapes[agent] for agent in self.places]
        if shapes.count(shapes[0]) == len(shapes):
            return dict.fromkeys(self.places, "view")
        numbers = _numbered(shapes) if self._size else range(len(shapes))
        return {agent: f"view_{n}" for agent, n in zip(self.places, numbers, strict=True)}

    @functools.cached_property
    def _heads(self) -> dict[Any, dict[str, str]]:
        """The spec's name for each head of each agent. Other bounds make another head."""
        names: dict[Any, dict[str, str]] = {agent: {} for agent in self.places}
        for head in dict.fromkeys(head for agent in names for head in self.codes[agent].heads):
            users = [agent for agent in names if head in self.codes[agent].heads]
            kinds = _numbered([self.codes[agent].bounds.get(head) for agent in users])
            for agent, kind in zip(users, kinds, strict=True):
                names[agent][head] = f"{head}_of_kind_{kind}" if any(kinds) else head
        return names

    def _stacked(self, rows: Mapping[Any, Any], blank: Any, xp: Any) -> Any:
        slots, sides = max(self._size, 1), self.sides[: self.shown]
        filled = [
            [rows.get(x, blank) for x in side] + [blank] * (slots - len(side)) for side in sides
        ]
        shape = (len(sides), slots)[: 1 + bool(self._size)]
        return jax.tree.map(
            lambda *x: xp.stack(x).reshape(*shape, *np.shape(x[0])),
            *(row for side in filled for row in side),
        )


def _numbered(things: list[Any]) -> list[int]:
    """Equal things get the same number, from 0 on."""
    firsts = [things.index(thing) for thing in things]
    return np.unique(firsts, return_inverse=True)[1].tolist()
