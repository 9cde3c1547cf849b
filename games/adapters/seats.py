"""One agent of an environment as a player of a game: what it sees, and what it may do."""

import dataclasses
import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from games.adapters import actions, masks, observations
from games.contract import Action, GameError


@dataclasses.dataclass(frozen=True)
class Seat:
    """An agent's two spaces, and how they are understood.

    Attributes:
        mask_path: The part of the observation that is an action mask, if any.
        bins: The number of values into which each number of a Box is cut, or 0.
        lenient: Whether a mask that cannot be used is passed over, for the sake of an agent that
            was trained before masks were read.
        sources: The places in which masks have been found so far.
        lookalikes: The places that are not read, although their names suggest a mask.
    """

    observation_space: spaces.Space
    action_space: spaces.Space
    reading: observations.Reading
    code: actions.ActionCode
    mask_path: observations.Path | None = None
    bins: int = 0
    lenient: bool = False
    sources: set[str] = dataclasses.field(default_factory=set)
    lookalikes: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def of(
        cls, observation_space: spaces.Space, action_space: spaces.Space, bins: int = 0
    ) -> "Seat":
        """Raises `GameError` for a space that no agent could use."""
        found = masks.paths(observation_space)
        mask_path = found[0] if len(found) == 1 else None
        reading = observations.read(observation_space, without=mask_path)
        if len(found) > 1:
            several = " and ".join(map(observations.label, found))
            objection = f"{several} could each be the action mask. Rename all but one."
            reading = reading._replace(objections=(*reading.objections, objection))
        code = actions.action_code(action_space, bins)
        lookalikes = set(map(observations.label, masks.paths(observation_space, masks.LOOKALIKES)))
        return cls(
            observation_space, action_space, reading, code, mask_path, bins, lookalikes=lookalikes
        )

    def read_by(self, read: observations.Reader) -> "Seat":
        """The same seat, with a stored agent's reading of its observations."""
        return dataclasses.replace(self, reading=read(self.observation_space), lenient=True)

    def observe(self, seen: Any) -> Any:
        try:
            return self.reading.observe(seen)
        except GameError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise GameError(f"The observation does not fit its space: {error!r}.") from error

    def legal(self, seen: Any, info: Mapping[str, Any], asked: Any = None) -> Action:
        """`{head: [A]}`, which every mask allows. `asked` is the result of `action_masks()`."""
        offered = {f"info[{key!r}]": info.get(key) for key in masks.KEYS}
        offered["action_masks()"] = asked
        if self.mask_path and seen is not None:
            place = observations.label(self.mask_path)
            try:
                offered[place] = functools.reduce(operator.getitem, self.mask_path, seen)
            except (LookupError, TypeError):
                raise GameError(f"The {place} is missing.") from None
        self.lookalikes.update(f"info[{key!r}]" for key in masks.LOOKALIKES if key in info)
        allowed = np.ones(sum(self.code.heads.values()), bool)
        for source, mask in offered.items():
            if mask is not None:
                allowed &= self._flags(source, mask)
        return {head: allowed[span] for head, span in self._spans.items()}

    def playable(self, legal: Action) -> Action:
        """The legal actions of a player who has to move. Raises `GameError` if there are none."""
        stuck = [head for head, choices in legal.items() if not choices.any()]
        if stuck and not self.lenient:
            raise GameError(
                f"The mask leaves no legal action for the head {stuck[0]!r}, but the episode goes "
                "on. End the episode there, or allow a choice that does nothing."
            )
        return legal | {head: ~legal[head] for head in stuck}

    def notes(self) -> list[str]:
        notes = [*self.reading.notes, *actions.notes(self.action_space, self.bins)]
        if self.sources:
            notes.append(f"The action mask is read from {' and '.join(sorted(self.sources))}.")
        elif self.lookalikes:
            notes.append(
                f"No action mask is read from {' or '.join(sorted(self.lookalikes))}. If that is "
                "one, name it 'action_mask', with a 1 for each legal choice."
            )
        return notes

    @functools.cached_property
    def _spans(self) -> dict[str, slice]:
        ends = np.cumsum(list(self.code.heads.values())).tolist()
        heads = zip(self.code.heads.items(), ends, strict=True)
        return {head: slice(end - size, end) for (head, size), end in heads}

    def _flags(self, source: str, mask: Any) -> np.ndarray | bool:
        if self.lenient and isinstance(mask, np.ndarray):
            mask = mask != 0 if mask.dtype.kind in "iu" else mask
        try:
            flags = masks.flags(self.action_space, mask, self.bins)
        except GameError as error:
            if self.lenient:
                return True
            raise GameError(f"{source} cannot be read. {error}") from None
        self.sources.add(source)
        return flags
