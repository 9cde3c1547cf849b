"""Each 95% interval covers the truth about that often, and rests on independent games."""

import numpy as np
import pytest

import games
import league
from experiments import evaluation
from experiments.evaluation import estimates, tournament
from experiments.evaluation.matches import Engine, Match
from games import Spec
from tests.own_parts import first_legal
from tests.toy_games import Fuse

SPEC, TRIALS = Spec(observation=None, actions={}, players=2, has_winner=True), 400
LEAST = 0.95 - 2.5 * (0.95 * 0.05 / TRIALS) ** 0.5


def covers(intervals, truth):
    low, high = np.transpose([*intervals])
    return np.mean((low <= truth) & (truth <= high))


def match(rng, chances, groups):
    """Episodes that are won with these chances."""
    won = np.where(rng.random(len(chances)) < chances, 1.0, -1.0)
    return Match(np.column_stack([won, -won]), groups, 0)


@pytest.mark.parametrize("kind", ["apart", "favours a seat", "favours a player"])
def test_a_matchs_intervals_cover_whatever_its_openings_do(kind):
    rng, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        luck = rng.choice([-0.38, 0.38], 50).repeat(2) * (kind != "apart")
        luck[1::2] *= -1 if kind == "favours a seat" else 1
        groups = np.arange(100) // (1 + (kind != "apart"))
        found.append(match(rng, 0.6 + luck, groups).summary(SPEC))
    assert covers((x["win_interval"] for x in found), 0.6) > LEAST
    assert covers((x["interval"] for x in found), 0.2) > LEAST
    worth = np.mean([x["independent_games"] for x in found])
    assert worth == pytest.approx(62 if kind == "favours a player" else 100, abs=5)


@pytest.mark.parametrize(("rate", "episodes"), [(0.5, 10), (0.9, 50), (0.99, 200)])
def test_wilsons_interval_covers_near_the_ends_too(rate, episodes):
    rates = np.random.default_rng(0).binomial(episodes, rate, TRIALS) / episodes
    assert covers(estimates.wilson(rates, episodes), rate) > LEAST


@pytest.mark.parametrize("seeds", [5, 10])
def test_the_interval_over_seeds_covers(seeds):
    found = map(estimates.estimate, np.random.default_rng(0).normal(size=(TRIALS, seeds)))
    assert covers(((x["low"], x["high"]) for x in found), 0) > LEAST - 0.01  # five can give 93.75%


def test_a_tournaments_and_a_pools_intervals_cover():
    rng, skill, first_move = np.random.default_rng(0), np.array([100, 0, -100]), 80
    seats = np.tile([first_move, -first_move], 30)

    def chances(i, j):
        return 1 / (1 + 10 ** ((skill[j] - skill[i] - seats) / 400))

    def meet(i, j):
        return match(rng, chances(i, j), np.arange(60))

    cups = [tournament.play(meet, "abc", SPEC) for _ in range(TRIALS)]
    assert covers((cup["intervals"][0][2] for cup in cups), chances(0, 2).mean()) > LEAST
    assert covers((cup["elo_intervals"][0] for cup in cups), 100) > LEAST
    assert covers(([*cup["first_move"].values()][1:] for cup in cups), first_move) > LEAST
    pools = (tournament.against_all(meet, "abc", SPEC)["interval"] for _ in range(TRIALS))
    assert covers(pools, (chances(0, 1) + chances(0, 2)).mean() - 1) > LEAST


def test_elo_covers_with_many_draws():
    counts = np.random.default_rng(0).multinomial(300, [0.12, 0.8, 0.08], TRIALS)
    found = [
        league.elo([[0, w + d / 2], [n + d / 2, 0]], draws=[[0, d], [d, 0]]) for w, d, n in counts
    ]
    assert (
        LEAST < covers(((x.low[0], x.high[0]) for x in found), 200 * np.log10(0.52 / 0.48)) < 0.99
    )


def test_functions_that_would_repeat_two_games_get_varied_openings():
    game, player = games.make("tic_tac_toe"), first_legal()
    varied = evaluation.play(game, player, player, episodes=200)
    assert varied["independent_games"] >= 100
    assert varied["draw_rate"] > 0
    assert varied["mean_return"] == 0, "each opening is played from both seats"
    fixed = evaluation.play(game, player, player, episodes=200, opening_moves=0)
    assert fixed["independent_games"] == 2
    assert fixed["win_interval"][0] < 0.1


def test_a_compiled_match_gives_each_opening_to_both_seats():
    with Engine(games.make("tic_tac_toe"), 100, opening_moves=9) as engine:
        totals, groups, _ = engine.match(None, None, 0)
    assert totals[:, 0].std() > 0.5
    assert not np.bincount(groups, totals[:, 0]).any()


def test_games_that_chance_varies_all_count():
    found = evaluation.play(Fuse(), first_legal(), first_legal(), episodes=100)
    assert found["independent_games"] == 100
