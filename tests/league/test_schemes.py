import copy
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import league
from experiments.flags.schemes import METHODS, SchemeFlags, make_scheme
from league import Hierarchy, Order, Plateau, RectifiedPsro
from league.state import snapshot

KEY = jax.random.key(0)
RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def with_hands(state, hands):
    """Fills the table as if each player always showed one hand of rock-paper-scissors."""
    home, away = league.unplayed(state)
    return league.record(state, home, away, RPS[np.take(hands, home), np.take(hands, away)])


def carry_out(orders, policies, new):
    for player, sources, weights in orders:
        members = (policies[source] for source in sources)
        policies[player] = league.soup(members, weights) if sources else new(player)


def play_by_sampling(scheme, payoff, symmetric, rounds, seed):
    """A noisy oracle, which sees only sampled wins and losses. Yields the league and policies."""
    rng, policies = np.random.default_rng(seed), {}
    keys = iter(jax.random.split(jax.random.key(seed), 2 * rounds))
    state, orders = scheme.init(symmetric=symmetric)

    def view(player):
        return -payoff.T if state.players.side[player] else payoff

    def play(home, away):
        means = [policies[h] @ view(h) @ policies[a] for h, a in zip(home, away, strict=True)]
        return np.where(rng.uniform(-1, 1, len(means)) < means, 1, -1)

    for _ in range(rounds):
        carry_out(orders, policies, lambda player: rng.dirichlet(np.ones(len(view(player)))))
        home, away = (np.repeat(players, 20) for players in scheme.wanted(state))
        state = scheme.plan(league.record(state, home, away, play(home, away)))
        yield state, policies
        learners = np.arange(len(state.opponents))
        matches = league.match(state, next(keys), learners.repeat(16))
        for learner in learners:
            met = np.mean([policies[away] for away in matches.away[matches.home == learner]], 0)
            reply = np.eye(len(view(learner)))[(view(learner) @ met).argmax()]
            policies[learner] = (policies[learner] + reply) / 2
        state = league.record(state, matches.home, matches.away, play(matches.home, matches.away))
        state, orders = scheme.advance(league.trained(state, learners, 1), next(keys))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("symmetric", [True, False])
@settings(max_examples=2)
@given(seed=st.integers(0, 99))
def test_every_scheme_runs_on_sampled_results(method, symmetric, seed):
    one_race = {"races": 1} if method == "alphastar" else {}
    scheme = make_scheme(SchemeFlags(method=method, **one_race).resolved())
    payoff, frozen = RPS if symmetric else RPS[:2] / 2 + 0.25, {}
    for state, policies in play_by_sampling(scheme, payoff, symmetric, 10, seed):
        assert sorted(policies) == list(range(len(state.frozen)))
        np.testing.assert_allclose(state.opponents.sum(axis=1), 1)
        for learner, chances in enumerate(state.opponents):
            assert not chances[~state.rivals(learner)].any()
        for player in np.flatnonzero(state.frozen):
            assert frozen.setdefault(player, policies[player]) is policies[player]
    for side in range(2 - symmetric):
        assert (state.frozen & (state.players.side == side)).sum() > 1
        assert state.players.side[scheme.champion(state, side)] == side


def test_psro_nears_the_equilibrium_of_an_asymmetric_game_from_samples():
    payoff = np.array([[0.9, -0.3, 1], [-0.6, 0.3, 1]])
    scheme = Hierarchy(learners=2, start="soup", plateau=Plateau(period=2), decay=1)
    *_, (state, policies) = play_by_sampling(scheme, payoff, False, 30, 0)
    columns, rows = (
        sum(chance * policies[player] for player, chance in enumerate(plan) if chance)
        for plan in (state.opponents[state.learners_of(side)[0]] for side in (0, 1))
    )
    assert league.nash_conv(payoff, rows, columns) < 0.4  # of a possible 1.6


@pytest.mark.parametrize("method", METHODS)
def test_a_scheme_is_a_pure_function_of_its_state_and_key(method):
    scheme = make_scheme(SchemeFlags(method=method).resolved())
    *_, (state, _) = play_by_sampling(scheme, RPS, True, 3, 0)
    state = league.trained(state, np.arange(len(state.opponents)), 100)
    for leaf in jax.tree.leaves(state):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    results = [
        (scheme.advance(scheme.plan(each), KEY), league.match(each, KEY, [0] * 9))
        for each in (state, copy.deepcopy(state))
    ]
    np.testing.assert_equal(*map(jax.tree.leaves, results))


def test_each_level_faces_the_equilibrium_of_all_below_it():
    scheme = Hierarchy(learners=3)
    state = scheme.plan(with_hands(scheme.init()[0], [1, 2, 0, 0]))  # frozen rock; paper; scissors
    expected = [[0, 0, 0, 1], [1, 0, 0, 0], [1 / 3, 1 / 3, 0, 1 / 3]]
    np.testing.assert_allclose(state.opponents, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("start", "restart"),
    [("new", [Order(0)]), ("continue", []), ("soup", [Order(0, (1, 2, 3, 4), None)])],
)
def test_only_the_lowest_is_frozen_and_starts_again_on_top(start, restart):
    plateau, entropy = Plateau(timeout=1), (0.1, 0.2)
    scheme = Hierarchy(
        learners=3, start=start, plateau=plateau, entropy=entropy, meta_solver="max_entropy_nash"
    )
    state = scheme.plan(with_hands(scheme.init()[0], [1, 2, 0, 0]))
    np.testing.assert_allclose(state.learners.entropy, [0.1, 0.15, 0.2])
    assert scheme.advance(league.trained(state, [1, 2], 9), KEY)[1] == []

    state, orders = scheme.advance(league.trained(state, 0, 1), KEY)
    assert orders[0] == Order(4, (0,), (1.0,))
    assert [order[:2] for order in orders[1:]] == [order[:2] for order in restart]
    if start == "soup":
        np.testing.assert_allclose(orders[1].weights, [1 / 3, 1 / 6, 1 / 6, 1 / 3], atol=1e-6)
    assert state.learners.level.tolist() == [2, 0, 1]
    np.testing.assert_allclose(state.learners.entropy, [0.2, 0.1, 0.15])
    assert not state.table.played()[[0, 4]].any()  # they are to be evaluated afresh


@pytest.mark.parametrize(
    ("performances", "stops"),
    [
        ([0.0], [False]),
        ([1.0, 1.031, 1.06], [False, False, True]),
        ([1.5, 1.2], [False, True]),
        ([0.0, 0.0], [False, True]),
    ],
)
def test_a_plateau_is_a_gain_of_under_three_percent(performances, stops):
    scheme, seen = Hierarchy(), []
    state = scheme.plan(scheme.init()[0])
    for performance in performances:
        state = state._replace(table=state.table.forget(0))
        state, early = Plateau(period=10).check(league.record(state, 0, 1, performance - 1, 9))
        assert not early.any()
        state, stopped = Plateau(period=10).check(league.trained(state, 0, 1))
        seen.append(stopped[0])
    assert seen == stops


@pytest.mark.parametrize("share_data", [False, True])
def test_the_parallelised_oracle_gives_both_learners_the_data(share_data):
    scheme = Hierarchy(learners=3, meta_solver="uniform", share_data=share_data)
    state = scheme.plan(scheme.init()[0])
    matches = league.match(state, KEY, np.arange(3).repeat(6000))
    np.testing.assert_array_equal(matches.away_learns, (matches.away < 3) & share_data)

    steps = league.record(state, matches.home, matches.away, 0 * matches.home, 1).learners.steps
    extra = np.array([1 / 2 + 1 / 3, 1 / 3, 0]) * share_data  # in sum, the paper's Eq. 5
    np.testing.assert_allclose(steps / 6000, 1 + extra, atol=0.03)
    lowest = np.array([0, share_data / 2, share_data / 3, 1])
    np.testing.assert_allclose(league.experience(state)[0], lowest / lowest.sum())


def test_only_the_cells_that_a_solver_reads_are_wanted():
    state, _ = snapshot(Hierarchy().init()[0], 0, with_results=False)
    state = league.record(state, 0, 1, 1)
    assert np.transpose(Hierarchy().wanted(state)).tolist() == [[0, 2], [1, 2]]
    assert np.transpose(Hierarchy(meta_solver="pfsp_hard").wanted(state)).tolist() == [[0, 2]]


def test_rectified_psro_starts_a_learner_for_each_player_of_the_equilibrium():
    scheme = RectifiedPsro(plateau=Plateau(timeout=1), start="continue")
    state = with_hands(scheme.init()[0], [1, 2, 0, 0])
    state, _ = scheme.advance(league.trained(scheme.plan(state), [0, 1], 1), KEY)
    assert state.learners.anchor.tolist() == [5, 4, 3]  # scissors, paper and rock
    state = scheme.plan(with_hands(state, [2, 1, 0, 0, 1, 2]))
    np.testing.assert_allclose(
        state.opponents[:, 3:], [[0, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5]]
    )


def test_self_play_meets_itself_or_the_other_seat():
    scheme = league.SelfPlay()
    for symmetric, expected in ((True, [0]), (False, [1, 0])):
        state = scheme.plan(scheme.init(symmetric=symmetric)[0])
        matches = league.match(state, KEY, np.arange(len(expected)))
        assert matches.away.tolist() == expected
        assert matches.away_learns.all()


def test_mistakes_in_a_loop_are_named():
    state, _ = Hierarchy().init(symmetric=False)
    with pytest.raises(ValueError, match="no plan"):
        league.match(state, KEY, 0)
    with pytest.raises(ValueError, match="learners are 0 to 1"):
        league.match(state, KEY, 2)
    with pytest.raises(ValueError, match="one side"):
        league.record(state, 0, 2, 1)
    with pytest.raises(ValueError, match="meta_solver"):
        Hierarchy(meta_solver="nahs")
    with pytest.raises(ValueError, match="shapes"):
        league.soup([np.ones(3), np.ones(1)], [0.5, 0.5])


def test_a_soup_is_the_weighted_mean():
    members = [{"w": jnp.full(2, value, jnp.bfloat16)} for value in (4, 8)]
    mean = league.soup(members, [0.75, 0.25])["w"]
    assert (mean.tolist(), mean.dtype) == ([5, 5], jnp.bfloat16)


def test_a_snapshot_outlives_the_donation_of_its_learners_buffers():
    live = {"w": jnp.arange(1000.0) / 7}
    expected, frozen = np.array(live["w"]).tobytes(), league.soup([live], [1.0])
    jax.jit(lambda params: jax.tree.map(jnp.negative, params), donate_argnums=0)(live)
    assert live["w"].is_deleted()
    assert np.asarray(frozen["w"]).tobytes() == expected


@pytest.mark.long
def test_500_snapshots_compile_nothing_and_keep_no_parameters(caplog):
    scheme = Hierarchy(meta_solver="pfsp_hard", plateau=Plateau(timeout=1), start="continue")
    state, weights = scheme.init()[0], jnp.ones(100_000)
    league.soup([weights] * 2, [0.5, 0.5])
    league.match(scheme.plan(state), KEY, 0)
    with jax.log_compiles():
        for count in range(1, 501):
            state = scheme.plan(state)
            state = league.record(state, 0, league.match(state, KEY, 0).away, 1, steps=1)
            state, _ = scheme.advance(state, KEY)
            if count % 100 == 0:
                league.soup([weights] * count, np.full(count, 1 / count))
        assert not caplog.records
        jax.jit(lambda x: x + 1)(weights)
        assert caplog.records
    assert state.frozen.sum() == 501
    assert sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(state)) < 7e6


@given(st.integers(2, 8), st.floats(0.3, 1), st.integers(0, 999), st.booleans())
def test_an_equilibrium_rests_on_no_unplayed_cell(size, density, seed, symmetric):
    state, rng = league.SelfPlay().init(symmetric=symmetric)[0], np.random.default_rng(seed)
    for _ in range(size):
        state = league.snapshot(state, rng.integers(len(state.opponents)), with_results=False)[0]
    home, away = league.unplayed(state)
    kept = rng.random(len(home)) < density
    state = league.record(state, home[kept], away[kept], rng.uniform(-1, 1, kept.sum()))
    support, side = np.flatnonzero(league.equilibrium(state)), state.players.side
    firsts = np.flatnonzero(state.frozen)[: len(state.opponents)]
    for one, other in itertools.combinations(support, 2):
        cannot_meet = not symmetric and side[one] == side[other]
        assert cannot_meet or state.table.played()[one, other] or {one, other} == {*firsts}


def test_a_newcomer_joins_the_equilibrium_without_meeting_those_who_are_out_of_it():
    state = league.SelfPlay().init()[0]
    for _ in range(3):
        state = league.snapshot(state, 0, with_results=False)[0]
    state = league.record(state, [2, 3, 4], [1, 2, 1], [1, 1, 1])
    assert league.equilibrium(state).tolist() == [0, 0, 0, 1, 0]  # 4 has not met 3
