import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import league
from games import matrix
from league.ratings import completed, elo_with_seats

RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def chances(ratings):
    return 1 / (1 + 10 ** ((ratings - ratings[:, None]) / 400))


@given(st.lists(st.integers(-500, 500), min_size=1, max_size=8))
def test_elo_recovers_the_ratings_behind_exact_odds(ratings):
    ratings = np.array(ratings) - np.mean(ratings)
    np.testing.assert_allclose(league.elo(1e6 * chances(ratings)).rating, ratings, atol=0.01)


def test_elos_intervals_cover_the_truth_95_times_in_100():
    rng, truth, covered = np.random.default_rng(0), np.array([-150.0, -50, 50, 150]), []
    for _ in range(400):
        wins = np.triu(rng.binomial(50, chances(truth)), 1)
        fit = league.elo(wins + np.triu(50 - wins, 1).T)
        covered.append((fit.low < truth) & (truth < fit.high))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("size", "games"), [(2, 10), (4, 200), (16, 1)])
@pytest.mark.parametrize("drawing", [0, 0.9, "by player"])
def test_intervals_cover_the_truth_with_draws_and_uneven_seats(size, games, drawing):
    rng, truth, covered = np.random.default_rng(0), np.linspace(-100, 100, size), []
    played = games * (1 + 2 * np.tri(size, dtype=int)) * (1 - np.eye(size, dtype=int))
    score = 1 / (1 + 10 ** ((truth - truth[:, None] - 60) / 400))
    if drawing == "by player":
        drawing = np.minimum.outer(*[np.linspace(0, 1, size)] * 2)
    draw = 2 * np.minimum(score, 1 - score) * drawing
    shares = np.stack([score - draw / 2, draw, 1 - score - draw / 2], axis=-1)
    for _ in range(300):
        won, drawn, lost = np.moveaxis(rng.multinomial(played, shares), -1, 0)
        fit, seat = elo_with_seats(won + drawn / 2, lost + drawn / 2, drawn)
        covered.append([((fit.low < truth) & (truth < fit.high)).mean(), seat.low < 60 < seat.high])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.025)


@given(st.lists(st.integers(-300, 300), min_size=3, max_size=6), st.integers(-200, 200))
def test_exact_odds_give_the_first_move_and_the_pairs_that_never_met(ratings, advantage):
    ratings, size = np.array(ratings) - np.mean(ratings), len(ratings)
    games = 1e6 * (np.eye(size, k=1) + 5 * np.eye(size, k=-1))  # only neighbours meet
    score = 1 / (1 + 10 ** ((ratings - ratings[:, None] - advantage) / 400))
    fit, seat = elo_with_seats(games * score, games * (1 - score))
    np.testing.assert_allclose([*fit.rating, seat.rating], [*ratings, advantage], atol=0.01)
    payoff = 2 * chances(ratings) - 1
    np.testing.assert_allclose(completed(payoff * (games > 0), games + games.T), payoff, atol=1e-4)


def test_an_unbeaten_player_is_finite_and_an_absent_one_is_unknown():
    fit = league.elo([[0, 1000, 0], [0, 0, 0], [0, 0, 0]])
    assert np.isfinite(fit).all()
    assert fit.low[0] > fit.rating[1]
    assert (fit.high - fit.low).argmax() == 2


def test_copies_sway_elo_but_not_the_nash_average():
    crowded = RPS[np.ix_([0, 0, 0, 1, 2], [0, 0, 0, 1, 2])]
    assert league.elo(50 * (1 + crowded)).rating[3] > 100
    np.testing.assert_allclose(league.nash_average(crowded), 0, atol=1e-8)
    np.testing.assert_allclose(league.nash_average([[0, 0.4], [-0.4, 0]]), [0, -0.4])


def test_relative_population_performance_is_the_games_value():
    assert league.relative_population_performance([[3, -1], [-2, 1]]) == pytest.approx(1 / 7)
    assert league.relative_population_performance(RPS[:, :1]) == 1
    assert league.relative_population_performance(RPS[:2]) == pytest.approx(-1 / 3)


@given(st.floats(0, 1))
def test_cyclicity_is_the_share_of_the_cycle(share):
    skill = np.array([1, 0, -1]) / 2**0.5  # its table has the same sum of squares as the cycle's
    payoff = share**0.5 * RPS + (1 - share) ** 0.5 * (skill[:, None] - skill)
    assert league.cyclicity(payoff) == pytest.approx(share, abs=1e-9)


def test_cyclicity_tells_the_generated_families_apart():
    assert league.cyclicity(matrix.disc()) > 0.9
    assert league.cyclicity(matrix.elo(noise=0)) < 0.05
    assert league.cyclicity(np.zeros((2, 2))) == 0
    with pytest.raises(ValueError, match="antisymmetric"):
        league.cyclicity((RPS + 1) / 2)


@pytest.mark.parametrize("prior", [1e6, 1e12, np.inf])
def test_a_flat_prior_gives_the_binomial_answer(prior):
    fit, points = league.elo([[0, 30], [10, 0]], prior_points=prior), 400 / np.log(10)
    np.testing.assert_allclose(fit.rating, [95.4, -95.4], atol=0.05)
    margin = 1.96 * points * (1 / 30 + 1 / 10) ** 0.5 / 2
    np.testing.assert_allclose([fit.high - fit.rating, fit.rating - fit.low], margin, atol=0.01)
    unbeaten = league.elo([[0, 1e6, 0], [0, 0, 0], [0, 0, 0]], prior_points=prior)
    assert np.isfinite(unbeaten).all()
    assert (unbeaten.high - unbeaten.low > 1000).all()


@pytest.mark.parametrize("games", [1, 5, 500])
def test_intervals_without_counts_hold_however_many_games_there_were(games):
    rng, truth, covered = np.random.default_rng(0), np.linspace(-200, 200, 6), []
    for _ in range(40):
        rates = np.triu(rng.binomial(games, chances(truth)), 1) / games
        fit = league.elo_without_counts(rates + np.triu(1 - rates, 1).T, 1 - np.eye(6))
        covered.append((fit.low < truth) & (truth < fit.high))
    assert np.mean(covered) >= 0.95
    exact = league.elo_without_counts(chances(truth), 1 - np.eye(6))
    np.testing.assert_allclose(exact.rating, truth, atol=0.1)
    assert (exact.high - exact.low < 800).all()


@pytest.mark.parametrize("count", [0, 4, 1000])
def test_the_strongest_cycles_are_those_of_a_plain_search(count):
    payoff, found = matrix.random(9), []
    for i, j, k in itertools.permutations(range(9), 3):
        least = min(payoff[i, j], payoff[j, k], payoff[k, i])
        found += [(-least, i, j, k)] * bool(least > 0 and i < min(j, k))
    expected = [players for _, *players in sorted(found)[:count]]
    assert league.strongest_cycles(payoff, count).tolist() == expected
