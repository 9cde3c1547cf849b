"""Search in games with chance, in games whose sum is not zero, and in too little memory."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import agents
import games
from agents.search import Opinion
from experiments import evaluation, training
from experiments.errors import UserError
from games import Spec, TimeStep
from tests.turn_games import Nim

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Doors:
    """The first door pays 1 with a chance of 0.6, and the second with 0.4."""

    keeps_its_key: bool = False
    perfect_information = True
    spec = Spec(observation=jax.ShapeDtypeStruct((1,), jnp.float32), actions={"door": 2})

    def init(self, key):
        return key if self.keeps_its_key else 0.0, TimeStep.of(self.spec, jnp.ones((1, 1)))

    def step(self, state, action, key):
        luck = jax.random.uniform(state if self.keeps_its_key else key)
        reward = luck < 0.6 - 0.2 * action["door"]
        return state, TimeStep.of(self.spec, jnp.ones((1, 1)), reward, terminated=True)


class Coin:
    """Take 0.7, or see a coin and then name its side for 1. A blind plan would get a half."""

    perfect_information, spec = True, Doors.spec

    def init(self, key):
        return jnp.int32(-1), TimeStep.of(self.spec, jnp.ones((1, 1)))

    def step(self, side, action, key):
        reward = jnp.where(side < 0, 0.7 * (action["door"] == 1), action["door"] == side)
        over = (side >= 0) | (action["door"][0] == 1)
        step = TimeStep.of(self.spec, jnp.ones((1, 1)), reward, terminated=over)
        return jax.random.randint(key, (), 0, 2), step


class Shared(Nim):
    """Taking the last stone pays both."""

    def step(self, state, action, key):
        state, step = super().step(state, action, key)
        return state, step._replace(reward=abs(step.reward))


@pytest.mark.parametrize(("game", "value"), [(Doors(), 0.6), (Doors(True), 0.6), (Coin(), 0.95)])
@pytest.mark.long
def test_search_without_a_network_finds_the_better_gamble_and_its_worth(game, value):
    def evaluate(step, memory):
        return Opinion(jnp.zeros((len(step.valid), 2)), jnp.zeros(len(step.valid)))

    @jax.jit
    def search(key):
        state, step = jax.vmap(game.init)(jax.random.split(key, 8))
        rule = agents.Search(simulations=200, noise=0.0, value_scale=0.5)
        return rule(game, evaluate, state, step, evaluate(step, ()), key)

    decision = search(KEY)
    assert (decision.action["door"] == 0).all()
    assert decision.value.mean() == pytest.approx(value, abs=0.06)


def test_a_game_without_chance_has_no_chance_nodes():
    outcomes = agents.Search().outcomes
    assert not any(outcomes(game) for game in (Nim(), games.make("connect_four")))
    assert outcomes(games.make("pgx_backgammon")) == 16


def parts(game):
    network = agents.make_network(game.spec, agents.Architecture(width=4))
    return {"network": network, "objective": agents.AlphaZero(), "optimiser": optax.adam(0.02)}


@pytest.mark.long
def test_alphazero_comes_to_take_the_better_door():
    trainer = training.Reinforce(Doors(), **parts(Doors), search=agents.Search(), num_envs=64)
    agent = trainer.agent(training.run(trainer, trainer.init(KEY), 20_000, progress=False))
    assert agent.policy(np.ones((1, 1)), ())[0]["door"][0, 0] > 0.95


def test_a_game_whose_sum_is_not_zero_is_refused():
    with pytest.raises(UserError, match="sum to zero at every step, and Shared paid 1 and 1"):
        training.Reinforce(Shared(), **parts(Shared), search=agents.Search())


@pytest.mark.long
def test_trees_that_would_not_fit_are_refused_before_they_are_built(monkeypatch):
    monkeypatch.setattr("experiments.cluster.devices.accelerator", lambda: (16e9, "the card"))
    game = games.make("chess")
    agent = agents.Agent.of(game.spec, parts(game)["network"], None)
    with pytest.raises(UserError, match=r"trees of search need \d\d.\d GB.*card's 16.0 GB"):
        evaluation.Searching(game, agent, 10_000).sit(None, np.arange(64) % 2, 0)
    with pytest.raises(UserError, match="--simulations or --num_envs"):
        training.Reinforce(game, **parts(game), search=agents.Search(simulations=999), num_envs=512)
