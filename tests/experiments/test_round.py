"""A league's round: that it is pure, who sits where, and what each learner is given."""

import collections
import dataclasses
import functools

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
from agents.networks.seating import stack, take
from experiments import evaluation, training
from experiments.benchmarks import device_reads
from experiments.errors import UserError
from experiments.training import exploiter
from league.matchmaking import shortlist
from tests.toy_games import Fuse, HighCard
from tests.turn_games import Nim

KEY = jax.random.key(0)
OFTEN = league.SnapshotRule(min_steps=0, timeout=200, reset_chance=0)
SEEN = []


def spying(output, unroll, reference):
    """PPO, which also reports what it is shown."""
    others = unroll.league.others(frozen=True)
    shown = {"values": others.output.value, "others": others.player, **unroll.league.settings}
    jax.debug.callback(lambda *all_: SEEN.append(all_), unroll._replace(league=None), shown)
    return agents.PPO()(output, unroll, reference)


def trainer_of(game, scheme, objective=None, **options):
    network = agents.make_network(game.spec, agents.Architecture(width=4))
    sizes = {"num_envs": 40, "unroll_length": 6, "round_iterations": 2, "minibatches": 1}
    return training.SelfPlay(
        game,
        network=network,
        objective=objective or agents.PPO(),
        optimiser=optax.sgd(0.1),
        scheme=scheme,
        **sizes | {"pairings": 4, "evaluation_share": 0} | options,
    )


def alphastar(**options):
    rules = dict.fromkeys(("main_rule", "league_exploiter_rule", "main_exploiter_rule"), OFTEN)
    return league.AlphaStar(races=1, league_exploiters=0, decay=1, **rules | options)


def stepped(trainer, state, rounds):
    for _ in range(rounds):
        state, metrics = trainer.step(state)
    return state, metrics


def assert_close(ours, theirs):
    raw = functools.partial(
        jax.tree.map, lambda x: jax.random.key_data(x) if x.dtype == KEY.dtype else x
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), raw(ours), raw(theirs))


@pytest.fixture(scope="module")
def nim():
    return trainer_of(Nim(), alphastar(main_share=0.75), synchronous=False, evaluation_share=1)


@pytest.fixture(scope="module")
def spied():
    return trainer_of(Fuse(), alphastar(), spying)


@pytest.mark.long
def test_a_round_is_the_same_from_python_and_under_jit_scan_and_vmap(nim):
    arenas = [nim.arena(nim.init(jax.random.key(seed))) for seed in (0, 1)]
    first, _ = nim.round(arenas[1])
    expected = nim.round(first)
    assert expected[0].tally.steps > first.tally.steps > 0

    def twice(arena):
        return jax.lax.scan(lambda arena, _: nim.round(arena), arena, length=2)

    both, metrics = jax.jit(jax.vmap(twice))(jax.tree.map(lambda *x: jnp.stack(x), *arenas))
    assert_close((take(both, 1), take(metrics, (1, 1))), expected)
    assert metrics["loss"][0, 1] != metrics["loss"][1, 1]
    looped = dataclasses.replace(nim)
    vars(looped)["_compiles"] = False
    arena, metrics = looped.round(first)
    assert_close(arena, expected[0])
    assert jax.tree.map(float, metrics) == pytest.approx(jax.tree.map(float, expected[1]), abs=1e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.long
def test_a_round_is_lowered_for_an_accelerator_without_the_workarounds_for_a_cpu(nim, platform):
    traced = jax.jit(nim.round).trace(nim.arena(nim.init(KEY)))
    assert "optimization_barrier" in traced.lower(lowering_platforms=("cpu",)).as_text()
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "optimization_barrier" not in text
    assert "callback" not in text


@pytest.mark.long
def test_a_step_reads_from_the_device_three_times_at_most(nim):
    """Once for the round, once for the learners that are frozen, and once for the payoffs."""
    state = stepped(nim, nim.init(KEY), 2)[0]
    with device_reads.counted() as reads:
        after, _ = nim.step(state)
    assert len(after.frozen) > len(state.frozen)
    assert after.evaluation_steps > state.evaluation_steps
    assert len(reads) == 3


@pytest.mark.long
def test_an_emulators_loop_reads_only_its_actions_and_its_figures():
    game = games.make("tests.toy_games:Counter")
    parts = {"network": agents.make_network(game.spec, agents.Architecture(width=4))}
    trainer = training.Reinforce(
        game, **parts, objective=agents.PPO(), optimiser=optax.sgd(0.1), actors=1
    )
    state = trainer.step(trainer.init(KEY))[0]
    with device_reads.counted() as reads:
        trainer.step(state)
        np.asarray(state.learner.updates), int(state.learner.updates)
    assert reads[-2:] == ["__buffer__", "__int__"]
    assert len(reads[:-2]) <= trainer.unroll_length + 3


@pytest.mark.long
def test_the_device_holds_no_more_as_the_league_grows(nim):
    def held(state):
        return sum(
            x.size for x in jax.tree.leaves((state, nim.arena(state))) if isinstance(x, jax.Array)
        )

    young = stepped(nim, nim.init(KEY), 1)[0]
    old = stepped(nim, young, 20)[0]
    assert len(old.frozen) > 20
    assert held(old) == held(young)


def test_the_main_agent_gets_its_share_of_the_games():
    never = league.SnapshotRule(min_steps=1e9, timeout=1e9, reset_chance=0)
    rules = {"main_rule": never, "main_exploiter_rule": never}
    trainer = trainer_of(
        HighCard(), alphastar(main_share=0.73, league_share=1, verification_share=0, **rules)
    )
    state, metrics = stepped(trainer, trainer.init(KEY), 30)
    assert metrics["learner_0/steps"] + metrics["learner_1/steps"] == state.steps == 30 * 40 * 12
    assert metrics["learner_0/steps"] / state.steps == pytest.approx(0.73, abs=0.02)
    assert metrics["learner_0/share"] == pytest.approx(0.73)
    with pytest.raises(UserError, match="Shares must be at least 0"):
        trainer.step(state._replace(league=state.league._replace(shares=np.zeros(2))))


@pytest.mark.long
def test_an_episode_keeps_its_players_to_its_end_and_is_counted_once(spied):
    SEEN.clear()
    state, episodes = stepped(spied, spied.init(KEY), 12)[0], collections.defaultdict(dict)
    for unroll, _ in SEEN:
        for t, column in np.argwhere(unroll.mask):
            name, clock = unroll.steps.observation[t, column].tolist()
            pair = sorted([unroll.player[t, column].item(), unroll.opponent[t, column].item()])
            episodes[name][clock] = (*pair,)
    assert all(len({*own.values()}) == 1 for own in episodes.values())
    assert len({own[0] for own in episodes.values()}) > 8
    ended = {name: own for name, own in episodes.items() if len(own) == (2 if name < 0.8 else 30)}
    assert len(episodes) - len(ended) <= 40
    assert sum(map(len, episodes.values())) == state.steps
    expected = np.zeros((len(state.league.frozen),) * 2)
    np.add.at(expected, tuple(np.transpose([own[0] for own in ended.values()])), 1)
    games_played = state.league.table.counts().sum(axis=0)
    np.testing.assert_allclose(np.triu(games_played, 1), np.triu(expected, 1))


@pytest.mark.long
def test_an_opponent_who_ends_episodes_sooner_gets_no_more_of_them():
    class Quits(Fuse):
        """It lasts for 8 steps, unless someone plays 1."""

        def step(self, state, action, key):
            over = action["action"].any() | (state == 7)
            return state + 1, games.TimeStep.of(
                self.spec, jnp.eye(2), jnp.zeros(2), terminated=over
            )

        def init(self, key):
            return jnp.int32(0), games.TimeStep.of(self.spec, jnp.eye(2))

    scheme = exploiter.FixedOpponents(chances=((0.5, 0.5),), decay=1)
    trainer = trainer_of(Quits(), scheme, schedule=lambda _: 0.0, round_iterations=40)
    like = (state := trainer.init(KEY)).frozen[0]
    heads = [like["policy_action"] | {"bias": 99 * row} for row in np.eye(2, dtype=np.float32)]
    state = state._replace(frozen=tuple(like | {"policy_action": head} for head in heads))
    state = trainer.step(trainer.carry_out(state, [league.Order(0, (1,), (1.0,))]))[0]
    stays, quits = state.league.table.counts().sum(axis=0)[0, 1:]
    assert quits / stays == pytest.approx(1, abs=0.15)


@pytest.mark.long
def test_an_objective_sees_its_learners_settings_and_the_other_members(spied):
    state = stepped(spied, spied.init(KEY), 2)[0]
    state = state._replace(
        league=league.configure(state.league, [0, 1], learning_rate=0, mine=[3, 4])
    )
    SEEN.clear()
    after, metrics = spied.step(state)
    assert_close(after.learners.params, state.learners.params)
    assert (metrics["learner_0/settings/mine"], metrics["learner_1/settings/mine"]) == (3, 4)
    assert {float(shown["mine"]) for _, shown in SEEN} == {3, 4}
    for unroll, shown in SEEN:
        (learner,) = {*unroll.player[unroll.mask].tolist()}
        assert shown["mine"] == 3 + learner
        assert learner not in shown["others"]
        assert {*unroll.opponent[unroll.mask].tolist()} <= {learner, *shown["others"].tolist()}
        for player, value in zip(shown["others"][:2].tolist(), shown["values"], strict=False):
            own = agents.forward(spied.network, state.params_of(player), unroll)[0]
            np.testing.assert_allclose(value, own.value, atol=1e-5)


@pytest.mark.long
def test_the_entropy_setting_multiplies_the_objectives_weight(nim):
    def bonus(factor, trainer=nim):
        state = trainer.init(KEY)
        own = league.configure(state.league, [0, 1], entropy=factor, learning_rate=0)
        found = trainer.step(state._replace(league=own))[1]
        return (found["policy_loss"] + found["value_loss"] - found["loss"]) / found["entropy"]

    assert [bonus(1), bonus(30)] == pytest.approx([0.01, 0.3], rel=1e-3)
    halved = dataclasses.replace(nim, entropy_schedule=lambda steps: 0.5)
    vars(halved)["_program"] = nim._program
    assert bonus(30, halved) == pytest.approx(0.15, rel=1e-3)


@pytest.mark.long
def test_a_restarted_learners_running_games_go_on_and_count_for_nothing():
    game = Fuse()
    game.lengths = (20, 20)
    trainer = trainer_of(game, league.Hierarchy(plateau=league.Plateau(period=10**9), decay=1))
    state = trainer.step(trainer.init(KEY))[0]
    restarted = trainer.carry_out(state, [league.Order(0)])
    for before, counted in ((state, 40), (restarted, 0)):
        after = trainer.step(before)[0]
        assert after.running.lengths.tolist() == [4] * 40
        assert after.league.table.counts()[:, 0, 1].sum() == counted


@pytest.mark.long
def test_an_objective_gets_the_last_observation_at_a_time_limit():
    game = Fuse()
    game.lengths, game.ends_by = (2, 2), "truncated"
    SEEN.clear()
    (trainer := trainer_of(game, league.SelfPlay(), spying)).step(trainer.init(KEY))
    unroll = SEEN[0][0]
    assert unroll.steps.observation[:4, 0, 1].tolist() == [0, 1, 2, 0]
    assert unroll.mask[:4, 0].tolist() == [True, True, False, True]
    assert unroll.truncated[:4, 0].tolist() == [False, True, False, False]


@pytest.mark.parametrize("shares", [False, True])
def test_a_learner_also_learns_from_others_games_if_the_scheme_shares_data(shares):
    scheme = league.Hierarchy(learners=2, meta_solver="uniform", share_data=shares)
    metrics = (trainer := trainer_of(HighCard(), scheme)).step(trainer.init(KEY))[1]
    assert metrics["learner_1/steps"] == 20 * 12
    assert (metrics["learner_0/steps"] > 20 * 12) == shares


@pytest.mark.long
@pytest.mark.parametrize("kind", ["reinforce", "league"])
def test_a_run_with_replay_resumes_as_if_it_had_never_stopped(tmp_path, kind):
    parts = {"objective": agents.Impala(), "replay_ratio": 1, "replay_capacity": 128}
    trainer = trainer_of(HighCard(), alphastar(), **parts)
    if kind == "reinforce":
        parts |= {"network": trainer.network, "optimiser": trainer.optimiser}
        trainer = training.Reinforce(HighCard(), **parts)
    first = trainer.init(KEY)
    whole = training.run(trainer, first, 3000, progress=False)
    training.run(trainer, first, 1500, workdir=tmp_path, progress=False)
    resumed = training.run(trainer, first, 3000, workdir=tmp_path, progress=False)
    assert not first.replay.size.any()
    assert whole.replay.size.all()
    same = np.testing.assert_array_equal
    jax.tree.map(
        same, (resumed.replay, trainer.agent(resumed)), (whole.replay, trainer.agent(whole))
    )


@pytest.mark.long
def test_a_run_takes_several_steps_in_a_call_and_ends_where_single_steps_do(monkeypatch):
    game = games.make("catch")
    parts = {"network": agents.make_network(game.spec, agents.Architecture(width=4))}
    parts |= {"objective": agents.PPO(), "optimiser": optax.sgd(0.1), "num_envs": 4}
    trainer, calls = training.Reinforce(game, **parts), []
    expected, program = stepped(trainer, trainer.init(KEY), 100)[0], trainer._program
    monkeypatch.setattr("experiments.training.driver._CALL_SECONDS", 1e9)
    vars(trainer)["_program"] = lambda *given: calls.append(1) or program(*given)
    state = training.run(
        trainer, trainer.init(KEY), expected.steps, log_steps=10**9, measurements=0
    )
    assert (state.steps, len(calls)) == (expected.steps, 2)
    jax.tree.map(np.testing.assert_array_equal, state.learner, expected.learner)


@pytest.mark.long
def test_a_schedule_in_plain_python_still_works():
    trainer = trainer_of(
        HighCard(), league.SelfPlay(), schedule=lambda steps: max(1 - steps / 960, 0)
    )
    assert trainer.step(trainer.init(KEY))[1]["learning_rate"] == pytest.approx(0.5)


@pytest.mark.long
def test_agents_are_stacked_and_pass_through_jit(nim):
    state = nim.init(KEY)
    each = [nim.agent(state), nim.agent(nim.step(state)[0])]
    seen = take(Nim().init(KEY)[1].observation, slice(1))
    together = jax.jit(jax.vmap(lambda agent: agent.policy(seen, ())[0]))(stack(each))
    assert_close(together, stack([agent.policy(seen, ())[0] for agent in each]))
    assert len(jax.tree.leaves(each[0])) == len(jax.tree.leaves(each[0].params))
    assert evaluation.play(Nim(), *each, episodes=5)["episodes"] == 5


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12).filter(any), st.integers(1, 4))
def test_a_shortlist_is_short_and_its_mean_is_the_plan(weights, size):
    state, _ = league.Hierarchy().init()
    for _ in weights[1:]:
        state, _ = league.snapshot(state, 0, with_results=False)
    plan = np.array([[sum(weights), *weights]]) / (2 * sum(weights))
    keys = np.arange(300, dtype=np.uint32)[:, None]
    drawn = np.concatenate([shortlist(state._replace(opponents=plan), key, size) for key in keys])
    assert np.count_nonzero(drawn[:, 1:], axis=1).max() <= size
    assert not drawn[:, plan[0] == 0].any()
    np.testing.assert_allclose(drawn.sum(axis=1), 1)
    np.testing.assert_allclose(drawn.mean(axis=0), plan[0], atol=0.05)


@given(
    st.integers(1, 30), st.sampled_from([-1, 0, 0.5, 1]), st.sampled_from([0.9, 1]), st.booleans()
)
def test_results_that_come_in_a_lump_are_those_of_equal_games_one_by_one(
    count, outcome, decay, live
):
    table = league.PayoffTable.empty(3, learners=1, decay=decay).record([0, 1], [2, 2], [1, -1])
    home, one = int(not live), np.array([[max(outcome, 0)], [1 - abs(outcome)], [max(-outcome, 0)]])
    expected = table.record([2] * count, [home] * count, [outcome] * count)
    np.testing.assert_allclose(table.add([2], [home], count * one).counts(), expected.counts())


def test_a_snapshot_keeps_its_learners_settings_and_a_restart_may_inherit_them():
    state = league.configure(league.Hierarchy(learners=2).init()[0], [0, 1], learning_rate=[2, 6])
    state, order = league.snapshot(state, 0, with_results=False)
    mixture = 0.5 * np.isin(np.arange(4), [1, order.player])
    rates = [
        league.restart(state, 0, mixture, inherit=x)[0].settings["learning_rate"][0]
        for x in (False, True)
    ]
    assert rates == [2, 4]
