"""The league whose frozen players open, and whose main agent finishes."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agents
import games
import league
from agents.acting import Actor, Handover, Seating
from agents.learner import Member
from agents.networks.network import with_opening
from agents.networks.seating import stack, take
from agents.turn_taking import TurnTaking
from agents.unroll import forward, only
from experiments import evaluate, export, matrix_game, runs, self_play, training
from games import Spec, TimeStep
from games.pools import JaxPool
from tests.turn_games import Nim

KEY, CYCLE = jax.random.key(0), np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


class Duel:
    """Each picks a weapon of a cycle, and then has to repeat its pick twice, or it loses."""

    spec = Spec(
        observation=jax.ShapeDtypeStruct((8,), jnp.float32),
        actions={"action": 6},
        players=2,
        has_winner=True,
    )

    def init(self, key):
        return self._shown((jnp.int32(0), jnp.full(2, -1, jnp.int32), jnp.zeros(2)), None)

    def step(self, state, action, key):
        (time, picks, slips), chosen = state, action["action"]
        picks = jnp.where(time == 0, chosen, picks)
        slips += (time > 0) * (chosen != picks + 3)
        lead = jnp.sign(2 * (slips[1] - slips[0]) + jnp.asarray(CYCLE)[picks[0], picks[1]])
        return self._shown((time + 1, picks, slips), (time == 2) * lead * jnp.array([1, -1]))

    def first_moves(self):
        return {f"weapon {pick}": {"action": pick} for pick in range(3)}

    def _shown(self, state, reward):
        (time, _, slips), each = state, jax.nn.one_hot(state[1], 3)
        seen = jnp.column_stack([each, each[::-1], slips - slips[::-1], jnp.full(2, time / 2)])
        legal = {"action": jnp.tile((jnp.arange(6) < 3) == (time == 0), (2, 1))}
        return state, TimeStep.of(self.spec, seen, reward, terminated=time == 3, legal=legal)


class HostDuel:
    spec = Duel.spec

    def open(self, seeds):
        return JaxPool(Duel(), seeds)


@given(st.integers(0, 99), st.booleans())
def test_the_mixture_is_of_frozen_openings_and_follows_their_equilibrium(seed, symmetric):
    scheme, rng = league.Relay(snapshot_steps=10), np.random.default_rng(seed)
    state, _ = scheme.init(symmetric=symmetric)
    sides = 2 - symmetric
    for round_ in range(40):
        state = scheme.plan(state)
        np.testing.assert_allclose(state.opponents.sum(axis=1), 1)
        assert not state.opponents[:, ~state.frozen].any()
        pick = (np.arange(len(state.frozen)) // sides) % 3
        home, away = rng.choice(np.flatnonzero(state.frozen), (2, 1000))
        home, away = np.array([home, away])[:, symmetric | (home % 2 != away % 2)]
        state = league.record(state, home, away, CYCLE[pick[home], pick[away]])
        state = league.trained(state, [0], [5 if round_ < 6 else 1])
        state, orders = scheme.advance(state, KEY)
        for frozen, restarted in zip(orders[::2], orders[1::2], strict=True):
            assert restarted == (*frozen.sources, (frozen.sources[0] - 1,), (1.0,))
    pick = (np.arange(len(state.frozen)) // sides) % 3
    np.testing.assert_allclose(np.bincount(pick, scheme.mixture(state)) / sides, 1 / 3, atol=0.12)


@pytest.mark.parametrize(("game", "kind", "lstm"), [(Duel(), Actor, 4), (Nim(), TurnTaking, 0)])
@pytest.mark.long
def test_training_hands_over_where_the_stored_agent_does(game, kind, lstm):
    network = agents.make_network(game.spec, agents.Architecture(width=4, lstm=lstm))
    rest, opening = (
        jax.tree.map(lambda x, i=i: 2 * np.asarray(x) + i, network.init(KEY)) for i in (0.2, -0.3)
    )
    actor, members = kind(network, game, 12), np.int32([0, 7])
    seating = Seating(members, np.full((12, 8, 2), 7, np.int32), None, Handover(0 * members, 1))
    first = actor.start_jax(8, KEY).seated(np.full((8, 2), -1, np.int32), hands_over=True)
    _, unroll, _ = actor.play(stack([rest, opening]), first, None, seating)
    assert {*unroll.player[unroll.mask].tolist()} == {0, 7}

    both, params = with_opening(network, 1), {"opening": opening, "rest": rest}
    output = jax.jit(forward, static_argnums=0)(both, params, unroll, both.initial_memory(16))[0]
    np.testing.assert_allclose(
        *(x[:-1][unroll.mask] for x in (output.value, unroll.value)), 1e-4, 1e-6
    )
    for player, own in ((0, rest), (7, opening)):  # each learns from what it has seen and done
        part = only(unroll, unroll.player == player)
        values = forward(network, own, part)[0].value, unroll.value
        np.testing.assert_allclose(*(x[:-1][part.mask] for x in values), 1e-4, 1e-6)
    handed_over = part.mask[:-1] & (unroll.player[1:] == 0) & ~part.steps.terminated[1:-1]
    assert handed_over.any()
    assert part.truncated[:-1][handed_over].all()


@pytest.mark.long
def test_an_opening_is_worth_what_its_finisher_expects_whatever_the_objective():
    network = agents.make_network(Duel.spec, agents.Architecture(width=4))
    rest, opening = (jax.tree.map(lambda x, i=i: x + i, network.init(KEY)) for i in (0.2, -0.3))
    actor, members, params = Actor(network, Duel(), 4), np.int32([0, 1]), stack([rest, opening])
    seating = Seating(members, np.ones((4, 2, 2), np.int32), None, Handover(0 * members, 1))
    first = actor.start_jax(2, KEY).seated(np.full((2, 2), -1, np.int32), hands_over=True)
    _, unroll, _ = actor.play(params, first, None, seating)
    unroll = only(unroll, unroll.player == 1)

    def gap(output, batch, _):
        return abs(output.value - batch.value)[np.array([1, 4])].max(), {}

    learner = agents.Learner(network=network, objective=gap, optimiser=optax.sgd(1))
    for opens in (True, False):
        member = Member(1, {"entropy": np.ones(2)}, params, members, opens)
        _, metrics = learner.step(learner.init(opening), unroll, 0.0, member=member)
        assert (metrics["loss"] == 0) == opens


@pytest.mark.long
@pytest.mark.parametrize(
    ("game", "objective", "per_seat"),
    [(Duel(), agents.Impala(), False), (HostDuel(), agents.PPO(), True)],
)
def test_it_keeps_every_weapon_and_the_skill_with_each(game, objective, per_seat):
    trainer = training.SelfPlay(
        game,
        network=agents.make_network(game.spec, agents.Architecture(width=16)),
        objective=objective,
        optimiser=optax.adam(0.01),
        scheme=league.Relay(opening_steps=1, snapshot_steps=8000),
        per_seat=per_seat,
        num_envs=128,
        unroll_length=6,
        round_iterations=4,
    )
    agent = trainer.agent(training.run(trainer, trainer.init(KEY), 120_000, progress=False))
    state, step = jax.vmap(Duel().init)(jax.random.split(KEY, 3000))
    seen, legal = take((step.observation, step.legal), np.s_[:, 0])
    action, memory = agent.act(seen, agent.initial_memory(3000, KEY), KEY, legal)
    np.testing.assert_allclose(np.bincount(action["action"]) / 3000, 1 / 3, atol=0.15)
    picks = {"action": jnp.column_stack([action["action"]] * 2)}
    _, step = jax.vmap(Duel().step, (0, 0, None))(state, picks, KEY)
    seen, legal = take((step.observation, step.legal), np.s_[:, 0])
    assert (agent.act(seen, memory, KEY, legal)[0]["action"] == action["action"] + 3).mean() > 0.9


@pytest.mark.long
def test_its_agent_resumes_exports_starts_a_run_and_is_exploited_less(tmp_path, no_reports):
    flags = {"game": f"{__name__}:Duel", "width": 16, "unroll_length": 6, "measurements": 0}
    flags |= {"learning_rate": 0.01, "clip_seconds": 0, "synchronous": True, "period": 3000}
    relay = self_play.Config(**flags, method="relay", opening_steps=1, workdir=tmp_path / "relay")
    for steps in (20_000, 150_000):
        self_play.run(dataclasses.replace(relay, total_steps=steps))
    assert isinstance(runs.load_agent(tmp_path / "relay"), agents.Population)
    export.run(export.Config(agent=relay.workdir, workdir=tmp_path / "export", onnx=False))
    more = {"init_from": relay.workdir, "workdir": tmp_path / "plain", "evaluation_share": 0}
    self_play.run(self_play.Config(**flags | more, method="self_play", total_steps=150_000))
    assert "opening_steps" not in json.loads((tmp_path / "plain/agent/agent.json").read_text())

    def exploited(name):
        more = {"exploiter_steps": 20_000, "exploiter_starts": "target", "episodes": 1000}
        return evaluate.run(evaluate.Config(agent=tmp_path / name, game=flags["game"], **more))

    mixed, settled = exploited("relay"), exploited("plain")
    assert mixed["exploitability"] < 0.3 < 0.6 < settled["exploitability"]
    starts = {each["start"] for each in settled["exploiter"]["candidates"]}
    assert starts == {"target", *Duel().first_moves()}


def test_a_matrix_game_has_nothing_to_finish(fails, tmp_path):
    assert "try psro" in fails(
        matrix_game, "--game=disc", "--method=relay", f"--workdir={tmp_path}"
    )
    assert games.check(Duel())
