"""Independent runs side by side, on a leading axis of all their arrays."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents import Agent
from experiments.cluster import hosts
from experiments.evaluation import estimates
from experiments.training.reinforce import Reinforce, State
from experiments.training.trainer import Metrics, Trainer, known, settled


@dataclasses.dataclass(frozen=True, eq=False)
class Seeds(Trainer[State]):
    """`vmap` of a trainer's step. Its figures are interquartile means, and scores `by_seed`."""

    trainer: Reinforce
    seeds: Sequence[int]

    def init(self, key: jax.Array) -> State:
        """Each seed starts as it would alone, so `key` is not used."""
        states = [self.trainer.init(jax.random.key(seed)) for seed in self.seeds]
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)

    def step(self, state: State) -> tuple[State, Metrics]:
        return self._advance(state._replace(replay=jax.tree.map(jnp.copy, state.replay)))

    def iterate(self, state: State) -> Iterator[tuple[State, Metrics]]:
        state, metrics = self.step(state)
        while True:
            yield state, metrics
            state, metrics = self._advance(state)

    @property
    def name(self) -> str:
        return self.trainer.name

    def steps(self, state: State) -> int:
        return int(settled(state.steps).mean())

    def results(self, state: State) -> Metrics:
        scores, updates = settled((state.scores, state.learner.updates))
        by_seed = [known(own.figures(self.trainer.game.spec)) for own in self.unstack(scores)]
        pooled = estimates.pooled(estimates.by_figure(by_seed))
        return pooled | {"by_seed": by_seed, "updates": int(updates.max())}

    def agents(self, state: State) -> list[Agent]:
        stacked = self.trainer.agent(state)
        return [dataclasses.replace(stacked, params=own) for own in self.unstack(stacked.params)]

    def agent(self, state: State) -> Agent:
        """The first seed's."""
        return self.agents(state)[0]

    def unstack[T](self, tree: T) -> list[T]:
        """Each seed's own, on the host."""
        tree = jax.device_get(hosts.gather(tree))
        return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(len(self.seeds))]

    def _advance(self, state: State) -> tuple[State, Metrics]:
        """It uses up the replay buffer."""
        # A new state's steps get the type and the place that later ones have, to compile once.
        steps = self.trainer.devices.replicate(np.int32(settled(state.steps)))
        state = self.trainer.placed(state._replace(steps=steps), axes=1)
        state, metrics = self._program(state._replace(replay=None), state.replay)
        # A seed that has diverged must not hide in a quartile that is cut off.
        pooled = {k: estimates.iqm(x) + np.sum(0 * x) for k, x in settled(metrics).items()}
        return state, pooled | self.results(state)

    @functools.cached_property
    def _program(self) -> Callable:
        def step(state: State, replay: Any) -> tuple[State, Metrics]:
            return self.trainer.step(state._replace(replay=replay))

        return jax.jit(jax.vmap(step), donate_argnums=1)
