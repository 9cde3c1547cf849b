"""Stable-Baselines3's PPO, on our emulators and with our network, so only the trainers differ."""

import contextlib
import time
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import games
from experiments import reinforce


def steps_per_second(config: reinforce.Config, iterations: int, *, defaults: bool = False) -> float:
    """With our epochs and minibatches, or with its `defaults`: 10 epochs of minibatches of 64."""
    assert config.minibatches, "the flagfile sets them"
    assert config.unroll_length
    game = games.make(config.game, observation=config.observation)
    batch = config.num_envs * config.unroll_length
    options: dict[str, Any] = {"n_steps": config.unroll_length, "seed": config.seed}
    if not defaults:
        options |= {"n_epochs": config.epochs, "batch_size": batch // config.minibatches}
    if config.observation == "pixels":
        policy = "CnnPolicy"  # the Nature CNN
    else:
        policy = "MlpPolicy"
        options["policy_kwargs"] = {"features_extractor_class": _Mlp, "net_arch": []}
    with contextlib.closing(_Pool(game, config.num_envs, config.seed)) as pool:
        model = PPO(policy, pool, device="cpu", **options)
        model.learn(batch)
        start = time.perf_counter()
        model.learn(iterations * batch, reset_num_timesteps=False)
        return iterations * batch / (time.perf_counter() - start)


class _Mlp(torch.nn.Sequential):
    """2×512 PReLU, shared by the policy and the value."""

    features_dim = 512

    def __init__(self, space: spaces.Box) -> None:
        first, second = torch.nn.Linear(space.shape[0], 512), torch.nn.Linear(512, 512)
        super().__init__(first, torch.nn.PReLU(), second, torch.nn.PReLU())


class _Pool(VecEnv):
    """Good for timing only: the restart after an episode's end counts as a step."""

    def __init__(self, game: games.contract.Game, count: int, seed: int) -> None:
        self._pool = games.open_pool(game, count, seed)
        shape = game.spec.observation.shape
        observations: spaces.Box
        if len(shape) == 3:
            observations = spaces.Box(0, 255, (shape[2], *shape[:2]), np.uint8)
        else:
            observations = spaces.Box(-np.inf, np.inf, shape, np.float32)
        super().__init__(count, observations, spaces.Discrete(game.spec.actions["action"]))

    def reset(self) -> np.ndarray:
        return self._observation(self._pool.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        step = self._pool.step({"action": self._actions[:, None]})
        return self._observation(step), step.reward[:, 0], step.last, [{} for _ in step.last]

    def close(self) -> None:
        self._pool.close()

    def get_attr(self, *_: Any, **__: Any) -> list[None]:
        """There are no environment objects behind the pool, so these four have no answer."""
        return [None] * self.num_envs

    set_attr = env_method = env_is_wrapped = get_attr

    @staticmethod
    def _observation(step: games.TimeStep) -> np.ndarray:
        return np.moveaxis(step.observation[:, 0], -1, 1)
