"""Turn-based games whose course is known, and bots that keep a diary."""

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
from gymnasium import spaces
from pettingzoo import AECEnv

from games import Spec, TimeStep
from games.pools import JaxPool
from games.turn_based import TurnBased, turn

LONGEST = 7


class Relay(TurnBased):
    """Three players move in a random order. Every move pays everyone, and the board is a clock.

    Each game draws its order, its payments and its length, and shows them to all.
    """

    spec = Spec(
        observation={
            "clock": jax.ShapeDtypeStruct((), jnp.float32),
            "order": jax.ShapeDtypeStruct((LONGEST,), jnp.float32),
            "pay": jax.ShapeDtypeStruct((LONGEST, 3), jnp.float32),
            "length": jax.ShapeDtypeStruct((), jnp.float32),
            "turn": jax.ShapeDtypeStruct((4,), bool),
        },
        actions={"action": 2},
        players=3,
    )

    def __init__(self, ends_by="terminated"):
        self.ends_by = ends_by

    def init(self, key):
        draws = jnp.floor(jax.random.uniform(key, (LONGEST + 1, 4)) * jnp.array([3, 7, 7, 7]))
        state = {"order": draws[1:, 0], "pay": draws[1:, 1:], "length": draws[0, 1] + 1}
        return self._shown(state | {"clock": jnp.float32(0)}, None)

    def step(self, state, action, key):
        pay = state["pay"][state["clock"].astype(int)]
        return self._shown(state | {"clock": state["clock"] + 1}, pay)

    def _shown(self, state, reward):
        seats = turn(state["order"][state["clock"].astype(int)], 3)
        seen = jax.tree.map(lambda x: jnp.stack([x] * 3), state) | {"turn": seats}
        legal = {"action": seats[:, 3:] | jnp.array([True, False])}
        over = state["clock"] == state["length"]
        return state, TimeStep.of(self.spec, seen, reward, legal=legal, **{self.ends_by: over})


class HostRelay(TurnBased):
    spec = Relay.spec

    def open(self, seeds):
        return JaxPool(Relay(), seeds)


class Nim(TurnBased):
    """Take one or two of up to nine stones; whoever takes the last wins. Leave a multiple of 3."""

    perfect_information = True
    spec = Spec(
        observation={
            "stones": jax.ShapeDtypeStruct((10,), jnp.float32),
            "turn": jax.ShapeDtypeStruct((3,), bool),
        },
        actions={"action": 2},
        players=2,
        has_winner=True,
    )

    def init(self, key):
        return self.at(jax.random.randint(key, (), 1, 10), jnp.int32(0))

    def step(self, state, action, key):
        stones, mover = state
        left = stones - 1 - action["action"][mover]
        return self.at(left, 1 - mover, (left == 0) * jnp.where(jnp.arange(2) == mover, 1.0, -1.0))

    def at(self, stones, mover, reward=None):
        seats = turn(mover, 2)
        seen = {"stones": jax.nn.one_hot(jnp.full(2, stones), 10), "turn": seats}
        legal = {"action": (seats[:, 2:] & (stones > 1)) | jnp.array([True, False])}
        step = TimeStep.of(self.spec, seen, reward, terminated=stones == 0, legal=legal)
        return (stones, mover), step


class Gifts(AECEnv):
    """Three agents in turn give the next one 1 or 2. `b` leaves after its first move."""

    possible_agents = ("a", "b", "c")
    metadata = {}  # noqa: RUF012

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2, start=1)

    def observe(self, agent):
        return np.float32([self.time])

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.time = [*self.possible_agents], "a", 0
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        self.time, self._cumulative_rewards[agent] = self.time + 1, 0
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self.rewards = dict.fromkeys(self.agents, 0) | {self.agent_selection: action}
        self.terminations = {each: self.time == 4 or each == agent == "b" for each in self.agents}
        self._accumulate_rewards()
        self._deads_step_first()
        return None


class Diarist(pyspiel.Bot):
    """Plays its last legal action, and insists that it has been told all that has happened."""

    def __init__(self, game, player):
        pyspiel.Bot.__init__(self)
        self.game, self.player, self.known = game, player, None

    def restart(self):
        self.known = self.game.new_initial_state()

    def inform_action(self, state, player, action):
        assert (state.history(), state.current_player()) == (self.known.history(), player)
        self.known.apply_action(action)

    def step(self, state):
        assert state.history() == self.known.history()
        assert self.player in (None, state.current_player())
        self.known.apply_action(action := state.legal_actions()[-1])
        return action


def any_seat():
    return Diarist(pyspiel.load_game("tic_tac_toe"), None)


def rock(player):
    return pyspiel.make_roshambo_bot(player, "rockbot")


def first_seat_only():
    return pyspiel.make_uniform_random_bot(0, 1)


def pgx_tic_tac_toe():
    import pgx

    return pgx.make("tic_tac_toe")


def spiel_kuhn():
    return pyspiel.load_game("kuhn_poker")
