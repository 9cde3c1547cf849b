"""What every game promises, and all that a learner knows of one.

An episode's last step has `terminated` or `truncated` set and shows the true final observation.
The step after it ignores its action and shows the first observation of a new episode, with
`valid` false: that row is not a transition, and nothing is learnt from it.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np

from games.errors import GameError as GameError

type Array = Any
"""A NumPy array in a host pool, and a JAX array in a JAX game."""

type Action = dict[str, Array]
"""For each head, one integer per player: `{head: [P]}`.

A team of n has `[P, n]`. A continuous head has D floats in place of each integer.
"""

_WIDE = 1e6
"""Bounds that are this far apart are a way to say that there are none."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """The shapes of a game, as one player sees it.

    Attributes:
        observation: A `jax.ShapeDtypeStruct`, or a dict of them. Images are `[H, W, C]`, and
            networks read `uint8` as 0 to 255.
        actions: The number of choices of each head, or for a continuous head, of its numbers.
        players: How many seats there are. All act at every step, so leave a player who waits one
            legal action.
        has_winner: Whether a match is won by the higher total score. A lone player has to
            beat 0.
        steps_per_second: The game's real speed, for video.
        stakes: For two players who play for an amount, as in poker, the most that one can win
            in an episode. With 0, a league counts only who scored more.
        milestones: If the game pays only for reaching these, once each, 1 for the first and
            twice as much for each next. A score then tells which were reached.
        judged: Whether the higher `potential` on the last step wins instead, for a game whose
            rewards also pay for other things than winning.
        agents: If each player is a team, the number n of its agents. Each of them has all the
            heads, so actions and legal actions gain an axis of n after that of the players.
        bounds: The `(low, high)` of each continuous head, as two numbers or two sequences.
        info: The names of further figures that the game reports, such as battles won.
    """

    observation: Any
    actions: Mapping[str, int]
    players: int = 1
    has_winner: bool = False
    steps_per_second: float = 15.0
    stakes: float = 0.0
    milestones: Sequence[str] = ()
    judged: bool = False
    agents: int = 0
    bounds: Mapping[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    info: Sequence[str] = ()

    def all_legal(self, *batch: int) -> dict[str, np.ndarray]:
        """The `legal` of a batch of players who may do anything."""
        batch += (self.agents,) * bool(self.agents)
        return {head: np.ones((*batch, size), bool) for head, size in self.actions.items()}

    def blank_action(self, *batch: int) -> Action:
        """Zeros in the shapes and types of the actions of a batch of players."""
        return {
            head: np.zeros(x.shape, np.float32)
            if head in self.bounds
            else np.zeros(x.shape[:-1], np.int32)
            for head, x in self.all_legal(*batch).items()
        }

    def limits(self, head: str) -> np.ndarray:
        """`[2, D]`: the lowest and the highest numbers of a continuous head, all finite."""
        ends = [np.broadcast_to(end, self.actions[head]) for end in self.bounds[head]]
        return np.nan_to_num(np.array(ends, np.float32))

    def scaled(self, head: str, unit: Array) -> Array:
        """Maps −1 and 1 to a continuous head's limits. Without two limits, it keeps the scale."""
        low, high = self.limits(head).astype(float)
        is_bounded = high - low < _WIDE
        centre = np.where(is_bounded, (low + high) / 2, np.clip(0, low, high))
        radius = np.where(is_bounded & (high > low), (high - low) / 2, 1)
        return np.float32(centre) + np.float32(radius) * unit

    def clipped(self, action: Action) -> Action:
        """The action within its bounds, as a game is always given it."""
        return action | {head: action[head].clip(*self.limits(head)) for head in self.bounds}

    def require_plain(self, what: str) -> None:
        """Raises `GameError` for teams or continuous actions, which `what` cannot take."""
        if self.bounds:
            raise GameError(
                f"{what} needs discrete actions, and the head {min(self.bounds)!r} is continuous. "
                "For another library's game, --bins=11 cuts each of its numbers into 11 values."
            )
        if self.agents:
            raise GameError(f"{what} needs one agent in each seat, and this game has teams.")


class TimeStep(NamedTuple):
    """What the players learn from one step. A pool adds a leading axis over its games.

    Attributes:
        observation: `[P, ...]`, shaped as the spec says.
        reward: `[P]` float32. Its sum over an episode is the score.
        terminated: `[]`, the game is over.
        truncated: `[]`, a time limit cut the game short.
        legal: `{head: [P, A]}` booleans for the next action, or `[P, n, A]` for teams. Of a
            continuous head, it marks the numbers that the game will use.
        valid: `[]`, false on the first row of an episode.
        potential: `[P]` float32, a rough guess of how well each player stands, or zeros.
            Training may use it for reward shaping. It never enters a score.
        info: `[P, K]` float32, if the spec names K figures. Each is summed over an episode.
    """

    observation: Any
    reward: Array
    terminated: Array
    truncated: Array
    legal: dict[str, Array]
    valid: Array
    potential: Array
    info: Array = None

    @classmethod
    def of(
        cls,
        spec: Spec,
        observation: Any,
        reward: Array | None = None,
        *,
        terminated: Array = False,
        truncated: Array = False,
        legal: Mapping[str, Array] | None = None,
        potential: Array | None = None,
        info: Array | None = None,
    ) -> "TimeStep":
        """A step of one JAX game, with defaults. Without a reward, it is an episode's first."""
        zeros = jnp.zeros(spec.players, jnp.float32)
        anything = {head: jnp.asarray(x) for head, x in spec.all_legal(spec.players).items()}
        info = jnp.zeros((spec.players, len(spec.info))) if info is None else info
        return cls(
            observation=observation,
            reward=zeros if reward is None else jnp.asarray(reward, jnp.float32),
            terminated=jnp.asarray(terminated, bool),
            truncated=jnp.asarray(truncated, bool),
            legal=anything | dict(legal or {}),
            valid=jnp.asarray(reward is not None),
            potential=zeros if potential is None else jnp.asarray(potential, jnp.float32),
            info=jnp.asarray(info, jnp.float32) if spec.info else None,
        )

    @property
    def last(self) -> Array:
        """Whether the episode ends here, for either reason."""
        return self.terminated | self.truncated


class Cast(NamedTuple):
    """Who is to sit at a game that has races.

    Attributes:
        race: `[P]`, a place in the game's `races`, or −1 for any.
        guided: `[P]`, whether the player may be given a strategy to follow.
    """

    race: Array
    guided: Array

    def at(self, index: Array) -> "Cast":
        return Cast(self.race[index], self.guided[index])


@runtime_checkable
class JaxGame(Protocol):
    """One game as pure functions. Batching and resets are added from outside.

    docs/games.md lists what else it may offer, such as a picture or a bot.
    """

    @property
    def spec(self) -> Spec: ...

    def init(self, key: jax.Array) -> tuple[Any, TimeStep]:
        """The state and the first step of a new episode."""

    def step(self, state: Any, action: Action, key: jax.Array) -> tuple[Any, TimeStep]:
        """The state and the step that follow an action."""


class Pool(Protocol):
    """N running games, stepped together. Row i is always the same game.

    The arrays that a pool returns are never written to again. docs/games.md lists what
    else it may offer.
    """

    def reset(self) -> TimeStep:
        """Starts a new episode in every game, also in the middle of one."""

    def step(self, action: Action) -> TimeStep:
        """Plays `{head: [N, P]}`."""

    def render(self) -> np.ndarray | None:
        """A `uint8[H, W, 3]` picture of the first game, or None if it has none."""

    def close(self) -> None:
        """Frees the games."""


@runtime_checkable
class HostGame(Protocol):
    """A game that runs outside JAX, such as an emulator.

    docs/games.md lists what else it may offer, such as a built-in opponent.
    """

    @property
    def spec(self) -> Spec: ...

    def open(self, seeds: Sequence[int]) -> Pool:
        """Starts one game for each seed."""


type Game = JaxGame | HostGame


def init_batch(game: JaxGame, key: jax.Array, count: int) -> tuple[Any, TimeStep]:
    """Starts `count` JAX games."""
    return jax.vmap(game.init)(jax.random.split(key, count))


def step_batch(
    game: JaxGame, state: Any, last: Array, action: Action, key: jax.Array
) -> tuple[Any, TimeStep]:
    """Steps a batch of JAX games, and restarts those whose previous step was their `last`."""
    return step_each(game, state, last, action, jax.random.split(key, len(last)))


def step_each(
    game: JaxGame, state: Any, last: Array, action: Action, keys: jax.Array
) -> tuple[Any, TimeStep]:
    """The same with a key for each game."""
    return jax.vmap(functools.partial(_step, game, False))(state, last, action, keys, keys)[:2]


def step_and_restart(
    game: JaxGame, state: Any, last: Array, action: Action, key: jax.Array
) -> tuple[Any, TimeStep, TimeStep]:
    """As `step_batch`, but a game that terminates goes on to its next episode at once.

    Returns:
        The state, the step from which play goes on, and the step as the game gave it, without its
        observation. A game with its own `step_or_restart` still takes a step to do so.
    """
    keys = jax.random.split(key, (2, len(last)))
    return jax.vmap(functools.partial(_step, game, True))(state, last, action, *keys)


def outcome_of(step: TimeStep) -> TimeStep:
    """A step with only what keeps the score."""
    return step._replace(observation=None, legal={})


def _step(
    game: JaxGame,
    at_once: bool,
    state: Any,
    last: Array,
    action: Action,
    key: jax.Array,
    init_key: jax.Array,
) -> tuple[Any, TimeStep, TimeStep]:
    if callable(own := getattr(game, "step_or_restart", None)):
        state, step = own(state, last, action, key)
        return state, step, outcome_of(step)
    (new, first), (state, step) = game.init(init_key), game.step(state, action, key)
    outcome = _where(last, outcome_of(first), outcome_of(step))
    state, step = _where(last | (at_once & step.terminated), (new, first), (state, step))
    if callable(show := getattr(game, "first_step_of", None)):
        shown = show(state)  # and the other two observations are never computed
        step = step._replace(observation=shown.observation, legal=shown.legal)
    return state, step._replace(reward=outcome.reward, terminated=outcome.terminated), outcome


def _where[T](condition: Array, new: T, old: T) -> T:
    return jax.tree.map(functools.partial(jnp.where, condition), new, old)
