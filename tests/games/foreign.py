"""Environments as other people write them. They import nothing of Scrimmage's."""

import gymnasium
import numpy as np
from gymnasium import spaces


def pixels(*shape, high=255, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


def pattern(space, time):
    """A value of the space that differs from place to place, with no use of randomness."""
    if isinstance(space, spaces.Dict):
        return {name: pattern(part, time) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(pattern(part, time) for part in space)
    if isinstance(space, spaces.Discrete):
        return time % space.n
    if isinstance(space, spaces.Text):
        return "go"
    high = space.high if isinstance(space, spaces.Box) else 1
    shades = (np.arange(np.prod(space.shape)) * 37 + time).reshape(space.shape) % 251 / 250
    values = shades * high
    return (values if space.dtype.kind == "f" else values.round()).astype(space.dtype)


class Shows(gymnasium.Env):
    """Shows the pattern of a space, for five steps."""

    action_space = spaces.Discrete(3)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return pattern(self.observation_space, 0), {}

    def step(self, action):
        self.time += 1
        return pattern(self.observation_space, self.time), 0.0, self.time == 5, False, {}


class Mission(spaces.Space):
    """Like Minigrid's, a space of sentences that does not say whether it can be flattened."""

    def sample(self, mask=None):
        return "get to the green goal square"


SPACES = {
    "stacked_colour": pixels(4, 40, 48, 3),
    "stacked_colour_first": pixels(4, 3, 40, 48),
    "stacked_grey": pixels(4, 40, 48),
    "twelve_first": pixels(12, 40, 40),
    "floats": pixels(40, 48, 3, high=1, dtype=np.float32),
    "floats_first": pixels(3, 40, 48, high=1, dtype=np.float32),
    "grey_floats_to_255": pixels(40, 48, dtype=np.float64),
    "wide_integers": pixels(40, 48, 3, dtype=np.int64),
    "binary": pixels(40, 48, 2, high=1),
    "multi_binary": spaces.MultiBinary([40, 48]),
    "in_a_tuple": spaces.Tuple([pixels(40, 48, 3), spaces.Discrete(3)]),
    "in_a_dict": spaces.Dict(arm=spaces.Dict(camera=pixels(3, 40, 48, high=1, dtype=np.float32))),
    "bits": pixels(8, high=1),
    "codes": pixels(8, high=10),
    "bytes": pixels(8),
    "vector": pixels(8, high=3, dtype=np.float32),
    "cards": spaces.Tuple([spaces.Discrete(4), spaces.Discrete(2)]),
    "unclear": pixels(40, 48, 56),
    "text": spaces.Dict(image=pixels(7, 7, 3), mission=spaces.Text(4)),
}


def shows(kind, history=0):
    env = Shows(SPACES[kind])
    return gymnasium.wrappers.FrameStackObservation(env, history) if history else env


def minigrid():
    return Shows(spaces.Dict(image=pixels(7, 7, 3), mission=Mission()))


class Masked(gymnasium.Env):
    """Each head has one or two legal choices, which move on at every step. An illegal move pays −1.

    Args:
        sizes: Of one `Discrete` head, or of a `MultiDiscrete`'s heads.
        place: Where the mask is: `observation`, `nested`, `info` or `method`.
        form: `flat` or `tuple`.
    """

    def __init__(self, sizes=(8,), place="observation", form="flat"):
        self.sizes, self.place, self.form = sizes, place, form
        several = len(sizes) > 1
        self.action_space = spaces.MultiDiscrete(sizes) if several else spaces.Discrete(sizes[0])
        rows = spaces.Tuple(map(spaces.MultiBinary, sizes))
        mask = rows if form == "tuple" else pixels(sum(sizes), high=1, dtype=np.int8)
        self.observation_space = spaces.Dict(self._placed(pixels(1, dtype=np.float32), mask))
        if place == "method":
            self.action_masks = self.mask

    def rows(self):
        return [np.int8((np.arange(n) + self.time) % n < 1 + (n > 3)) for n in self.sizes]

    def mask(self):
        return tuple(self.rows()) if self.form == "tuple" else np.concatenate(self.rows())

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self._seen()

    def step(self, action):
        legal = all(row[a] for row, a in zip(self.rows(), np.ravel(action), strict=True))
        self.time += 1
        observation, info = self._seen()
        return observation, legal - 1.0, self.time == 9, False, info

    def _placed(self, clock, mask):
        inner = spaces.Dict if isinstance(clock, spaces.Space) else dict
        places = {"observation": {"action_mask": mask}, "nested": {"aid": inner(action_mask=mask)}}
        return {"clock": clock} | places.get(self.place, {})

    def _seen(self):
        info = {"action_mask": self.mask()} if self.place == "info" else {}
        return self._placed(np.float32([self.time]), self.mask()), info


def wrapped_masked(**options):
    return gymnasium.wrappers.TimeLimit(Masked(**options), 7)


class Pair:
    """A PettingZoo parallel environment in which each agent plays a game of its own."""

    possible_agents = ("north", "south")

    def __init__(self, **options):
        self.envs = {agent: self.make(**options) for agent in self.possible_agents}
        if options.get("place") == "method":
            self.action_masks = lambda: {agent: env.mask() for agent, env in self.envs.items()}

    def make(self, kind=None, **options):
        return shows(kind) if kind else Masked(**options)

    def observation_space(self, agent):
        return self.envs[agent].observation_space

    def action_space(self, agent):
        return self.envs[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self._by_field([env.reset() for env in self.envs.values()])

    def step(self, actions):
        return self._by_field([env.step(actions[agent]) for agent, env in self.envs.items()])

    def close(self):
        pass

    def _by_field(self, results):
        fields = zip(*results, strict=True)
        return tuple(dict(zip(self.possible_agents, field, strict=True)) for field in fields)


def tic_tac_toe():
    from pettingzoo.classic import tictactoe_v3
    from pettingzoo.utils.conversions import turn_based_aec_to_parallel

    return turn_based_aec_to_parallel(tictactoe_v3.env())


class Flawed(Masked):
    """Goes wrong at one step of each episode."""

    def __init__(self, flaw, at=3):
        super().__init__(place="info")
        self.flaw, self.at = flaw, at

    def reset(self, *, seed=None, options=None):
        observation, info = super().reset()
        info = {"action_mask": [0, 7]} if self.flaw == "indices" else info
        return observation if self.flaw == "no_info" else (observation, info)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        match self.flaw if self.time == self.at else None:
            case "nan_reward":
                reward = np.nan
            case "two_rewards":
                reward = [1, 2]
            case "infinite_observation":
                observation["clock"][0] = np.inf
            case "long_observation":
                observation["clock"] = np.zeros(2)
            case "lost_part":
                observation = {}
            case "stuck":
                info["action_mask"][:] = 0
            case "four_values":
                return observation, reward, terminated, info
            case "crash":
                raise ZeroDivisionError("the cartridge fell out")
        return observation, reward, terminated, truncated, info


class FlawedPair(Pair):
    make = staticmethod(Flawed)


def limited_four_values():
    return gymnasium.wrappers.TimeLimit(Flawed("four_values"), 100)


class Unseedable(Masked):
    def reset(self):
        return super().reset()[0]


class OldGym:
    """As the `gym` package's environments, which are no `gymnasium.Env`."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self):
        return 0

    def step(self, action):
        return 0, 0.0, True, {}
