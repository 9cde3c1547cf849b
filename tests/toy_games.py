"""Games whose best play is known. Scripts reach them as `--game=tests.toy_games:Name`."""

import os

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from games import Spec, TimeStep


def vector(size):
    return jax.ShapeDtypeStruct((size,), jnp.float32)


class Recall:
    """Shows a bit, hides it, and pays ±1 for repeating it two steps later. Needs memory."""

    spec = Spec(observation=vector(3), actions={"action": 2}, has_winner=True)

    def init(self, key):
        bit = jax.random.randint(key, (), 0, 2)
        return (bit, jnp.int32(0)), TimeStep.of(self.spec, jax.nn.one_hot(bit, 3)[None])

    def step(self, state, action, key):
        bit, time = state[0], state[1] + 1
        reward = (time == 3) * jnp.where(action["action"] == bit, 1.0, -1.0)
        view = jnp.array([[0.0, 0.0, 1.0]]) * (time - 1)
        return (bit, time), TimeStep.of(self.spec, view, reward, terminated=time == 3)


class Lock:
    """Two dials, each worth 0.5 when it matches its cue. The first dial's 3 is illegal."""

    spec = Spec(observation={"a": vector(3), "b": vector(2)}, actions={"a": 4, "b": 2})

    def init(self, key):
        cue = jax.random.randint(key, (2,), 0, jnp.array([3, 2]))
        return cue, self._step(cue, None, False)

    def step(self, cue, action, key):
        reward = 0.5 * (action["a"] == cue[0]) + 0.5 * (action["b"] == cue[1])
        return cue, self._step(cue, reward - 1000 * (action["a"] == 3), True)

    def _step(self, cue, reward, over):
        view = {"a": jax.nn.one_hot(cue[:1], 3), "b": jax.nn.one_hot(cue[1:], 2)}
        legal = {"a": jnp.array([[True, True, True, False]])}
        return TimeStep.of(self.spec, view, reward, terminated=over, legal=legal)


class HighCard:
    """Two players, three rounds: the higher of the numbers 0 to 2 takes a point from the other."""

    spec = Spec(observation=vector(2), actions={"action": 3}, players=2, has_winner=True)

    def init(self, key):
        return jnp.int32(0), TimeStep.of(self.spec, jnp.eye(2))

    def step(self, time, action, key):
        reward = jnp.sign(action["action"] - action["action"][::-1])
        return time + 1, TimeStep.of(self.spec, jnp.eye(2), reward, terminated=time == 2)


class Fuse:
    """For two. An episode has 2 steps, or with a chance of 1 in 5 it has 30.

    It shows its own number and its clock, and its last step pays the first seat 1.
    """

    spec = Spec(observation=vector(2), actions={"action": 2}, players=2, has_winner=True)
    lengths, ends_by, MEAN = (2, 30), "terminated", 7.6

    def init(self, key):
        name, clock = jax.random.uniform(key), jnp.float32(0)
        return (name, clock), TimeStep.of(self.spec, jnp.array([[name, clock]] * 2))

    def step(self, state, action, key):
        name, clock = state[0], state[1] + 1
        over = clock == jnp.where(name < 0.8, *self.lengths)
        seen, reward = jnp.array([[name, clock]] * 2), over * jnp.array([1, -1])
        return (name, clock), TimeStep.of(self.spec, seen, reward, **{self.ends_by: over})


class Counter(gymnasium.Env):
    """Shows its own id and its clock, pays 1 a step, and is cut after `limit` steps."""

    observation_space = spaces.Box(0, 1e3, (2,))
    action_space = spaces.Discrete(2)
    limit = 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.identity = self.np_random.random()
        self.time = 0
        return np.float32([self.identity, 0]), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.identity, self.time]), 1.0, False, self.time == self.limit, {}


class Uneven(Counter):
    """Each episode lasts 1 or 20 steps, at even odds."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.limit = self.np_random.choice([1, 20])
        return result


class Faulty(Counter):
    """After 40 steps it raises or pays NaN, as the environment variable FAULT says."""

    age = 0

    def step(self, action):
        self.age += 1
        fault = os.environ.get("FAULT") if self.age > 40 else None
        if fault == "crash":
            raise ZeroDivisionError("the cartridge fell out")
        observation, reward, *rest = super().step(action)
        return observation, np.nan if fault == "nan" else reward, *rest


def not_a_game():
    return 42


class Throws:
    """Rock-paper-scissors, once. Each sees its seat."""

    spec = Spec(observation=vector(2), actions={"action": 3}, players=2, has_winner=True)

    def init(self, key):
        return jnp.int32(0), TimeStep.of(self.spec, jnp.eye(2))

    def step(self, state, action, key):
        reward = (action["action"] - action["action"][::-1] + 1) % 3 - 1
        return state, TimeStep.of(self.spec, jnp.eye(2), reward, terminated=True)


class Opposites:
    """The first seat gains by playing 0 and the second by playing 1, and neither sees its seat."""

    spec = Spec(observation=vector(1), actions={"action": 2}, players=2, has_winner=True)

    def init(self, key):
        return jnp.int32(0), TimeStep.of(self.spec, jnp.ones((2, 1)))

    def step(self, state, action, key):
        lead = 1 - action["action"].sum()
        reward = lead * jnp.array([1, -1])
        return state, TimeStep.of(self.spec, jnp.ones((2, 1)), reward, terminated=True)


class Tug:
    """A PettingZoo parallel environment, whose agents differ in spaces and in how long they last.

    The higher number takes a point. `left` may not play 2. `right` is done after two steps, and
    `left` after three.
    """

    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1 + (agent == "right"),))

    def action_space(self, agent):
        return spaces.Discrete(4 if agent == "left" else 3)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, list(self.possible_agents)
        return self._seen()

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.action_space(agent).contains(a) for agent, a in actions.items())
        assert actions["left"] != 2
        self.time += 1
        lead = np.sign(actions["left"] - actions.get("right", actions["left"]))
        seen, infos = self._seen()
        rewards = {agent: lead * (1 if agent == "left" else -1) for agent in self.agents}
        done = {agent: self.time == 2 + (agent == "left") for agent in self.agents}
        self.agents = [agent for agent in self.agents if not done[agent]]
        return seen, rewards, done, dict.fromkeys(done, False), infos

    def close(self):
        pass

    def _seen(self):
        shapes = {agent: self.observation_space(agent).shape for agent in self.agents}
        seen = {agent: np.full(shape, self.time, np.float32) for agent, shape in shapes.items()}
        return seen, {"left": {"action_mask": np.int8([1, 1, 0, 1])}}


class Endless:
    """For two, and it never ends."""

    spec = Spec(observation=vector(2), actions={"action": 2}, players=2, has_winner=True)

    def init(self, key):
        return jnp.int32(0), TimeStep.of(self.spec, jnp.eye(2))

    def step(self, time, action, key):
        return time + 1, TimeStep.of(self.spec, jnp.eye(2), jnp.zeros(2))


class Souring(Endless):
    """From its 550th step on it pays NaN, which is too late for a first look to find."""

    def step(self, time, action, key):
        return time + 1, TimeStep.of(
            self.spec, jnp.eye(2), jnp.full(2, jnp.where(time < 549, 0, jnp.nan))
        )


class Generous(Throws):
    """Both players are paid."""

    def step(self, state, action, key):
        return state, TimeStep.of(self.spec, jnp.eye(2), action["action"], terminated=True)


class Aim:
    """Pays 1 for a dial that matches its cue, less the squared miss of a lever from 0 to 10."""

    spec = Spec(observation=vector(2), actions={"dial": 2, "lever": 1}, bounds={"lever": (0, 10)})

    def init(self, key):
        cue = jax.random.randint(key, (), 0, 2)
        return cue, TimeStep.of(self.spec, jax.nn.one_hot(cue, 2)[None])

    def step(self, cue, action, key):
        reward = (action["dial"] == cue) - ((action["lever"][:, 0] - 2 - 6 * cue) / 3) ** 2
        return cue, TimeStep.of(self.spec, jnp.zeros((1, 2)), reward, terminated=True)

    def scripted(self, step):
        cue = step.observation[:, 1]
        return {"dial": jnp.int32(cue), "lever": 2 + 6 * cue[:, None]}


class Crew:
    """Each of three agents sees a bit of its own, and the team is paid the share that repeat it."""

    spec = Spec(
        observation={"view": jax.ShapeDtypeStruct((3, 1), jnp.float32), "state": vector(3)},
        actions={"action": 2},
        agents=3,
        info=("perfect",),
    )

    def init(self, key):
        bits = jnp.float32(jax.random.bernoulli(key, shape=(1, 3)))
        return bits, TimeStep.of(self.spec, {"view": bits[..., None], "state": bits})

    def step(self, bits, action, key):
        right, seen = action["action"] == bits, {"view": bits[..., None], "state": bits}
        info = right.all(axis=1, keepdims=True)
        return bits, TimeStep.of(self.spec, seen, right.mean(axis=1), terminated=True, info=info)

    def scripted(self, step):
        return {"action": jnp.int32(step.observation["view"][..., 0])}
