"""Duels are worked out by hand from the unit table; a loop is 1/16 s."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import games
from games.conformance import random_action
from games.contract import init_batch, step_batch
from games.ministar import combat, spawn, view
from games.ministar.game import MAX_STEPS, MiniStar
from games.ministar.units import RACES, UNITS

pytestmark = pytest.mark.long

KINDS, SLOTS = list(UNITS.values()), 5


@jax.jit
def _history(units, orders):
    def loop(now, _):
        after = combat.fight(KINDS, now, orders, 1, spawn.SIZE)
        return after, after

    return jax.lax.scan(loop, units, length=480)[1]


def battle(*rows, health=None):
    """Rows are (kind, team, x, y, target). Returns the units after each loop, `[480, unit]`."""
    padded = [*rows, *[("marine", 0, 1, 1, -1)] * (SLOTS - len(rows))]
    names, team, x, y, target = zip(*padded, strict=True)
    kind = jnp.array([list(UNITS).index(name) for name in names])
    units = combat.Units.fresh(KINDS, kind, jnp.array(team), *jnp.float32([x, y]))
    start = np.array(units.health) * (np.arange(SLOTS) < len(rows))
    for unit, value in (health or {}).items():
        start[unit] = value
    orders = combat.Orders(jnp.array(target), *jnp.zeros((2, SLOTS)))
    return jax.device_get(_history(units._replace(health=jnp.array(start)), orders))


def death(history, unit):
    return (history.health[:, unit] <= 0).argmax() / 16


@pytest.mark.parametrize(
    ("attacker", "victim", "shield", "health"),
    [
        ("marine", "marine", 0, 39),
        ("marine", "marauder", 0, 120),  # 6 less 1 armour
        ("marine", "medivac", 0, 145),
        ("marauder", "marine", 0, 35),
        ("marauder", "marauder", 0, 106),  # 10 + 10 against armoured, less 1
        ("marauder", "medivac", 0, 150),  # it cannot shoot up
        ("zergling", "hydralisk", 0, 85),
        ("hydralisk", "zergling", 0, 23),
        ("baneling", "hydralisk", 0, 55),  # 20 + 15 against light
        ("baneling", "baneling", 0, 10),
        ("stalker", "stalker", 62, 80),  # the shield takes the bonus, and has no armour
        ("stalker", "zealot", 37, 100),
        ("zealot", "stalker", 64, 80),  # two hits of 8
        ("colossus", "zealot", 20, 100),  # two hits of 10 + 5
        ("colossus", "colossus", 130, 200),
    ],
)
def test_a_first_attack(attacker, victim, shield, health):
    apart = UNITS[attacker].radius + UNITS[victim].radius + 0.05
    after = battle((attacker, 0, 10, 10, 1), (victim, 1, 10 + apart, 10, -1))
    assert (after.shield[0, 1], after.health[0, 1]) == (shield, health)


@pytest.mark.parametrize(
    ("attacker", "victim", "attacks"),
    [
        ("marine", "marine", 8),  # 45 / 6
        ("marauder", "marauder", 7),  # 125 / 19
        ("marine", "marauder", 25),  # 125 / 5
        ("hydralisk", "hydralisk", 8),  # (90 + 1.6 regrown) / 12
        ("stalker", "stalker", 10),  # 4 × 18 on the shield; then 9, and 5 × 17
        ("zealot", "zealot", 11),  # 6 hits of 8 on the shield; then 5, and 14 × 7
    ],
)
def test_a_kill_takes_the_cooldowns_between_its_attacks(attacker, victim, attacks):
    after = battle((attacker, 0, 10, 10, 1), (victim, 1, 10 + 2 * UNITS[victim].radius, 10, -1))
    assert death(after, 1) == pytest.approx((attacks - 1) * UNITS[attacker].cooldown, abs=1 / 16)


def test_equals_kill_each_other_in_the_same_loop():
    after = battle(("marine", 0, 10, 10, 1), ("marine", 1, 14, 10, 0))
    assert death(after, 0) == death(after, 1) > 6


def test_a_marauder_beats_a_marine_with_seven_wounds():
    after = battle(("marauder", 0, 10, 10, 1), ("marine", 1, 14, 10, 0))
    assert death(after, 1) == 4 * 1.5
    assert after.health[-1, 0] == 125 - 5 * 7  # the eighth shot would come at 6.03 s


def test_an_order_chases_until_the_edges_are_in_range():
    after = battle(("marine", 0, 5, 10, 1), ("marauder", 1, 20, 10, -1))
    walk = 15 - 0.375 - 0.5625 - 5
    assert (after.health[:, 1] < 125).argmax() / 16 == pytest.approx(walk / 2.25, abs=2 / 16)
    assert after.x[-1, 0] == pytest.approx(5 + walk, abs=0.06)


def test_a_baneling_splashes_enemies_on_the_ground_and_dies():
    after = battle(
        ("baneling", 0, 10, 10, 1),
        ("marine", 1, 10.9, 10, -1),
        ("marauder", 1, 10, 12.7, -1),  # its edge is 2.14 away
        ("marine", 1, 10, 7.3, -1),  # 2.33 away
        ("marine", 0, 9, 10, -1),
    )
    assert after.health[0].tolist() == [0, 10, 106, 45, 45]


def test_a_killed_baneling_bursts_once():
    rows = ("baneling", 0, 10, 10, -1), ("marine", 1, 12, 10, 0), ("medivac", 1, 10, 10, -1)
    after = battle(*rows, health={0: 5})
    assert after.health[[0, 1, -1], :3].tolist() == [[0, 45, 150], [0, 10, 150], [0, 10, 150]]


def test_a_colossus_sweeps_across_its_line_of_fire():
    after = battle(
        ("colossus", 0, 10, 10, 1),
        ("zealot", 1, 15, 10, -1),
        ("zealot", 1, 15, 11.5, -1),
        ("zealot", 1, 16.5, 10, -1),  # behind the target
        ("zealot", 0, 15, 8.5, -1),
    )
    assert after.shield[0, 1:].tolist() == [20, 20, 50, 50]


def test_a_medivac_heals_nine_a_second_for_a_third_of_it_in_energy():
    after = battle(("medivac", 0, 10, 10, 1), ("marauder", 0, 12, 10, -1), health={1: 25})
    assert after.health[31, 1] == pytest.approx(25 + 2 * 9)
    assert after.energy[31, 0] == pytest.approx(50 - 2 * 3 + 2 * 0.5625)
    assert after.health[-1, 1] == 125


def test_shields_return_after_ten_seconds_and_zerg_regrow():
    rows = ("baneling", 0, 10, 10, 1), ("stalker", 1, 11.1, 10, -1), ("hydralisk", 1, 10, 12, -1)
    after = battle(*rows)
    assert after.shield[[160, 240], 1].tolist() == [60, 70]
    assert after.health[160, 2] == pytest.approx(55 + 10 * 0.27, abs=0.01)


def test_bodies_part_on_the_ground_and_a_flier_passes_over():
    after = battle(*[(kind, 0, 10, 10, -1) for kind in ("marine", "marauder", "medivac")])
    assert abs(after.x[-1, 0] - after.x[-1, 1]) == pytest.approx(0.375 + 0.5625, abs=1e-3)
    assert after.x[-1, 2] == 10


def test_teams_are_equal_and_drawn_at_the_papers_weights():
    keys = jax.random.split(jax.random.key(0), 4000)
    units = jax.jit(jax.vmap(functools.partial(spawn.spawn, MiniStar().kinds, 5)))(keys)
    kind, x, y = (np.reshape(field, (-1, 2, 5)) for field in (units.kind, units.x, units.y))
    assert (kind[:, 0] == kind[:, 1]).all()
    assert np.bincount(kind.ravel()) / kind.size == pytest.approx([0.45, 0.45, 0.1], abs=0.015)
    reflected = np.isclose(x.sum(axis=1), 32).all(axis=1)
    centred = (np.hypot(x - 16, y - 16) < 1).all(axis=2)
    assert (reflected != centred.any(axis=1)).all()
    assert centred.mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.025)
    assert (x[reflected, 0, 0] < 16).mean() == pytest.approx(0.5, abs=0.04)


@functools.cache
def _compiled(race):
    """The game, and a step of 64 of them in which the bot plays the seats that `by_bot` marks."""
    game = MiniStar(race, 3)

    @jax.jit
    def advance(state, step, by_bot, others, key):
        bot = jax.vmap(game.scripted)(step)
        action = jax.tree.map(functools.partial(jnp.where, by_bot[:, None]), bot, others)
        return step_batch(game, state, step.last, action, key)

    draw = jax.jit(jax.vmap(functools.partial(spawn.spawn, game.kinds, 3)))
    return draw, jax.jit(jax.vmap(game.start)), advance


def play(race, by_bot, steps, units=None):
    """Yields each state and step."""
    (draw, start, advance), rng = _compiled(race), np.random.default_rng(0)
    state, step = start(units or draw(jax.random.split(jax.random.key(0), 64)))
    for key in jax.random.split(jax.random.key(1), steps):
        others = random_action(jax.device_get(step), rng)
        state, step = advance(state, step, np.array(by_bot), others, key)
        yield jax.device_get((state, step))


def totals(race, by_bot, steps):
    """The first seat's, of all the episodes that end."""
    running, found = np.zeros(64), []
    for _, step in play(race, by_bot, steps):
        assert not step.reward.sum(axis=1).any()
        running += step.reward[:, 0]
        found += running[step.last].tolist()
        running[step.last] = 0
    return np.array(found)


@settings(max_examples=12)
@given(st.sampled_from(list(RACES)), st.integers(0, 2**31))
def test_exchanging_the_seats_exchanges_all_that_follows(race, seed):
    """Sums in another order round differently, so a few close calls may go the other way."""
    units = _compiled(race)[0](jax.random.split(jax.random.key(seed), 64))
    exchanged = jax.tree.map(lambda x: jnp.roll(x, 3, axis=1), units)._replace(team=units.team)
    (state, step), (twin, seen) = (
        list(play(race, [True] * 2, 6, u))[-1] for u in (units, exchanged)
    )
    gap = np.abs(np.float32(state.units[2:]) - np.roll(np.float32(twin.units[2:]), 3, axis=2))
    same = (gap < 0.01).all(axis=(0, 2)) | (state.steps < 6)
    assert same.mean() > 0.9
    same &= state.steps == 6
    np.testing.assert_allclose(step.reward[same], seen.reward[same, ::-1], atol=1e-3)
    own, other = step.observation["own"], seen.observation["own"]
    np.testing.assert_allclose(own[same], other[same, ::-1], atol=0.01)


@pytest.mark.parametrize("race", RACES)
def test_neither_seat_has_an_edge(race):
    found = totals(race, [True, True], 500)
    assert ((found == 0) | (np.abs(found) >= 1)).all()
    assert np.count_nonzero(found) > 200
    assert abs(np.sign(found).sum()) < 3 * np.count_nonzero(found) ** 0.5


@pytest.mark.parametrize("race", RACES)
def test_the_bot_crushes_random_play(race):
    assert (totals(race, [False, True], MAX_STEPS) < 0).mean() > 0.85


def test_the_fused_restart_equals_init_and_step():
    class Plain:
        game = MiniStar("zerg", 2)
        init, step = game.init, game.step

    key, last = jax.random.key(0), np.array([True, False, True, False])
    state, step = jax.jit(functools.partial(init_batch, Plain.game, count=4))(key)
    action = random_action(jax.device_get(step), np.random.default_rng(0))
    fused, plain = (
        jax.jit(functools.partial(step_batch, game))(state, last, action, jax.random.key(1))
        for game in (Plain.game, Plain)
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-3), fused, plain)


def units_at(game, kind, x):
    team = jnp.arange(2).repeat(len(x) // 2)
    return combat.Units.fresh(
        game.kinds, jnp.array(kind), team, jnp.float32(x), jnp.full(len(x), 9.0)
    )


def test_sight_hides_units_and_a_healer_points_at_its_own():
    game = MiniStar("terran", 2, sight=9)
    _, step = jax.jit(game.start)(units_at(game, [1, 2, 1, 2], [10, 8, 15, 25]))
    others = np.asarray(step.observation["others"])
    assert others[0, 0, :, view.Seen.PRESENT].tolist() == [1, 0, 1, 1]
    assert not others[0, 0, 1].any()
    assert others[0, 1, :, view.Seen.ENEMY].tolist() == [0, 0, 1, 0]
    targets = step.legal["action"][..., view.FIRST_TARGET :]
    assert targets[:, 0].tolist() == [[True, False]] * 2
    assert targets[:, 1].tolist() == [[True, False], [False] * 2]


def test_a_win_pays_one_more_than_the_lead_and_a_timeout_nothing():
    game, key = MiniStar("terran", 1), jax.random.key(0)
    step, units = jax.jit(game.step), units_at(game, [0, 0], [10, 14])
    shoot = {"action": np.int32([[view.FIRST_TARGET], [view.STOP]])}
    for steps, total in ((0, 2), (MAX_STEPS - 3, 0)):
        state, seen = game.start(units)
        state, rewards = state._replace(steps=jnp.int32(steps)), []
        while not seen.terminated:
            state, seen = step(state, shoot, key)
            rewards.append(float(seen.reward[0]))
        assert rewards[0] == pytest.approx(6 / 45, abs=1e-3)
        assert sum(rewards) == total


def test_the_picture_shows_each_team_in_its_colour_and_hides_what_is_out_of_sight():
    for sight, expected in ((0, [2, 0]), (9, [2, 2])):  # the ground is bluish
        game = MiniStar("terran", 1, sight)
        state = game.start(units_at(game, [0, 0], [8, 24]))[0]
        places = (game.scene(state).place(unit).astype(int) for unit in (0, 1))
        assert [game.render_for(state, 0)[y, x].argmax() for x, y in places] == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("ministar", {"team_size": 21}, "from 1 to 20"),
        ("ministar", {"sight": -1}, "sight must be at least 0"),
        ("ministar_zurg", {}, "Did you mean ministar_zerg"),
        ("catch", {"sight": 3}, "Only MiniStar"),
    ],
)
def test_bad_settings_are_named(name, options, message):
    with pytest.raises(games.GameError, match=message):
        games.make(name, **options)
