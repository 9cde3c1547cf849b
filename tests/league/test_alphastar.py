import dataclasses

import jax
import numpy as np
import pytest

import league
from league import AlphaStar, Order, Role
from league.state import snapshot

KEY = jax.random.key(0)
# The learners of a league with two races, and the first two frozen players.
MAIN, EXPLOITER, LEAGUE_EXPLOITER, RIVAL, RIVALS_EXPLOITER, _, FIRST, RIVALS_FIRST = range(8)
TWO_RACES = AlphaStar(races=2, league_exploiters=1)
VERIFYING = dataclasses.replace(TWO_RACES, league_share=0, verification_share=1)


def league_with(learner, rates, snapshots=(), steps=0, scheme=TWO_RACES):
    """Snapshots get the numbers from 8 on."""
    state, _ = scheme.init()
    for parent in snapshots:
        state, _ = snapshot(state, parent, with_results=False)
    outcomes = [2 * rate - 1 for rate in rates.values()]
    state = league.record(state, [learner] * len(rates), list(rates), outcomes)
    return league.trained(state, learner, steps)


def plan(learner, rates, snapshots=(), scheme=TWO_RACES):
    chances = scheme.plan(league_with(learner, rates, snapshots, scheme=scheme)).opponents[learner]
    return pytest.approx({player: chances[player] for player in np.flatnonzero(chances > 1e-12)})


def test_the_papers_league_has_twelve_learners_and_a_frozen_start_for_each_race():
    state, orders = AlphaStar().init()
    assert state.players.role[:12].tolist() == [0, 1, 2, 2] * 3
    assert state.players.race.tolist() == [0] * 4 + [1] * 4 + [2] * 4 + [0, 1, 2]
    assert orders[:3] == [Order(12), Order(13), Order(14)]
    assert orders[3:] == [Order(learner, (12 + learner // 4,), (1.0,)) for learner in range(12)]


def test_drawn_matches_have_the_papers_frequencies():
    # It has beaten the exploiter 9 but not 8, and never gets a game from the league's branch
    # against one that it always beats.
    rates = {8: 0.0, 9: 1.0, FIRST: 0.0, RIVALS_FIRST: 1.0}
    state = TWO_RACES.plan(league_with(MAIN, rates, [EXPLOITER, EXPLOITER]))
    matches = league.match(state, KEY, np.full(100_000, MAIN))
    expected = np.zeros(10)
    expected[[MAIN, RIVAL, FIRST, 8]] = 0.35 / 2, 0.35 / 2, 0.5 / 2, 0.5 / 2 + 0.15
    np.testing.assert_allclose(np.bincount(matches.away, minlength=10) / 1e5, expected, atol=0.005)
    np.testing.assert_array_equal(matches.away_learns, matches.away == MAIN)


def test_with_nothing_forgotten_verification_becomes_self_play():
    expected = {MAIN: 0.25, RIVAL: 0.25, FIRST: 0.5 * 0.8, RIVALS_FIRST: 0.5 * 0.2}
    assert expected == plan(MAIN, {FIRST: 0.2, RIVALS_FIRST: 0.6})


def test_a_main_agent_returns_to_exploiters_below_30_percent():
    exploiters = [EXPLOITER, RIVALS_EXPLOITER, LEAGUE_EXPLOITER]
    weights = np.array([0.71, 0.1]) ** 2
    expected = dict(zip((8, 9), weights / weights.sum(), strict=True))
    assert expected == plan(MAIN, {8: 0.29, 9: 0.9, 10: 0}, exploiters, VERIFYING)
    assert plan(MAIN, {8: 0.3, 9: 0.9, 10: 0}, exploiters, VERIFYING) == {MAIN: 0.5, RIVAL: 0.5}


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([0.4, 0.9, 0.6, 0.5], {FIRST: 0.5 * 36 / 37, 8: 0.5 / 37}),
        ([0.69, 1.0], {FIRST: 0.5}),
        ([0.7, 1.0], {MAIN: 0.5}),
        ([0.9, 0.8, 0.5], {MAIN: 0.5}),
        ([0.5, 0.5], {MAIN: 0.5}),
        ([0.2], {MAIN: 0.5}),
    ],
)
def test_a_main_agent_returns_to_past_selves_up_to_the_last_rise_below_70_percent(rates, expected):
    rates = dict(zip([FIRST, 8, 9, 10], rates, strict=False))
    assert expected | {RIVAL: 0.5} == plan(MAIN, rates, [MAIN] * (len(rates) - 1), VERIFYING)


def test_an_outmatched_main_agent_trains_on_its_rivals_past():
    scheme = dataclasses.replace(TWO_RACES, league_share=0, verification_share=0)
    past = {RIVALS_FIRST: 0.9, 8: 0.5}
    assert plan(MAIN, past | {RIVAL: 0.31}, [RIVAL], scheme) == {MAIN: 0.5, RIVAL: 0.5}
    expected = {MAIN: 0.5, RIVALS_FIRST: 0.5 * 9 / 34, 8: 0.5 * 25 / 34}
    assert expected == plan(MAIN, past | {RIVAL: 0.3}, [RIVAL], scheme)


def test_a_main_exploiter_below_20_percent_takes_the_curriculum_half_the_time():
    assert plan(EXPLOITER, {RIVAL: 0.2}) == {MAIN: 0.5, RIVAL: 0.5}
    assert plan(EXPLOITER, {RIVAL: 0.19}) == {MAIN: 0.5, RIVAL: 0.25, RIVALS_FIRST: 0.25}


def test_a_league_exploiter_meets_only_the_frozen():
    rates = {FIRST: 0.0, RIVALS_FIRST: 0.5, 8: 1.0}
    assert plan(LEAGUE_EXPLOITER, rates, [EXPLOITER]) == {FIRST: 0.8, RIVALS_FIRST: 0.2}
    capped = dataclasses.replace(TWO_RACES, league_exploiter_weighting="capped_linear")
    assert plan(LEAGUE_EXPLOITER, rates, [EXPLOITER], capped) == {FIRST: 0.5, RIVALS_FIRST: 0.5}


@pytest.mark.parametrize(
    ("learner", "rates", "steps", "frozen"),
    [
        (MAIN, {FIRST: 1, RIVALS_FIRST: 1}, 2e9 - 1, False),
        (MAIN, {FIRST: 0, RIVALS_FIRST: 0}, 2e9, True),
        (EXPLOITER, {MAIN: 0.71, RIVAL: 0.71, FIRST: 0}, 1, True),
        (EXPLOITER, {MAIN: 0.71, RIVAL: 0.71}, 0, False),
        (EXPLOITER, {MAIN: 1, RIVAL: 0.7, FIRST: 1, RIVALS_FIRST: 1}, 4e9 - 1, False),
        (EXPLOITER, {MAIN: 0, RIVAL: 0}, 4e9, True),
        (LEAGUE_EXPLOITER, {FIRST: 0.71, RIVALS_FIRST: 0.71, MAIN: 0}, 1, True),
        (LEAGUE_EXPLOITER, {FIRST: 1, RIVALS_FIRST: 0.7, MAIN: 1, RIVAL: 1}, 2e9 - 1, False),
        (LEAGUE_EXPLOITER, {FIRST: 0}, 2e9, True),
    ],
)
def test_each_snapshot_threshold(learner, rates, steps, frozen):
    state, orders = TWO_RACES.advance(league_with(learner, rates, steps=steps), KEY)
    assert orders[:1] == [Order(8, (learner,), (1.0,))] * frozen
    assert state.learners.steps[learner] == (0 if frozen else steps)
    assert not state.table.played()[8:].any()


def test_an_exploiter_is_frozen_before_it_is_reset():
    state = league_with(RIVALS_EXPLOITER, {MAIN: 1, RIVAL: 1}, steps=1)
    params = {RIVALS_EXPLOITER: 5.0, FIRST: 1.0, RIVALS_FIRST: 2.0}
    state, orders = TWO_RACES.advance(state, KEY)
    for player, sources, weights in orders:
        params[player] = league.soup([params[source] for source in sources], weights)
    assert (params[8], params[RIVALS_EXPLOITER]) == (5.0, 2.0)
    assert (state.players.role[8], state.players.race[8]) == (Role.MAIN_EXPLOITER, 1)
    # The wins of the policy that it no longer is must not freeze it again.
    assert TWO_RACES.advance(league.trained(state, RIVALS_EXPLOITER, 1), KEY)[1] == []


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_cheap_exploiter_starts_from_the_main_agent_of_its_race_and_side(symmetric):
    scheme = AlphaStar(races=2, league_exploiters=0, exploiters_from_main=True)
    state, _ = scheme.init(symmetric=symmetric)
    for exploiter in range(1, len(state.opponents), 2):
        _, orders = scheme.advance(league.trained(state, exploiter, 4e9), KEY)
        assert orders[1] == Order(exploiter, (exploiter - 1,), (1.0,))


@pytest.mark.parametrize(
    ("learner", "chance"), [(MAIN, 0), (EXPLOITER, 1), (LEAGUE_EXPLOITER, 0.25)]
)
def test_reset_frequencies(learner, chance):
    state = league_with(learner, {}, steps=4e9)
    resets = [len(TWO_RACES.advance(state, key)[1]) - 1 for key in jax.random.split(KEY, 1000)]
    assert np.mean(resets) == pytest.approx(chance, abs=0.04 * (0 < chance < 1))
