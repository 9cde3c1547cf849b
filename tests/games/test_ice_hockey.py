"""The detector and the RAM features, held against two whole games on the real emulator."""

import contextlib
import types

import numpy as np
import pytest

from games import atari
from games.ice_hockey import detector, features, ram

pytestmark = pytest.mark.all_cores


@pytest.fixture(scope="module")
def played():
    """`[T, 2, ...]` arrays of both games, up to the end of the longer one."""
    rng, rows, over = np.random.default_rng(0), [], np.zeros(2, bool)
    see, read = detector.Detector(), features.Features()
    positions = detector.FACE_OFF[None].repeat(2, axis=0)
    with contextlib.closing(atari.emulators("IceHockey", [0, 1])) as envs:
        (_, info), reward = envs.reset(), np.zeros(2)
        while not over.all():
            screens = envs.render(env_ids=[0, 1])
            first = info["elapsed_step"] == 0
            emulated = atari.Emulated(None, info["ram"], reward, first, screens.view)
            positions = detector.detect(screens, positions)
            rows.append((info["ram"], reward, first, positions, see(emulated), read(emulated)))
            if len(rows) % 3 == 1:
                action = rng.integers(18, size=2)
            _, reward, terminated, _, info = envs.step(action)
            over |= terminated
    names = ("ram", "reward", "first", "positions", "seen", "features")
    arrays = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    return types.SimpleNamespace(**arrays, flat=arrays["ram"].reshape(-1, 128), screen=screens[0])


@pytest.mark.long
def test_the_detector_agrees_with_ram(played):
    assert len(played.ram) > 2700
    error = np.abs(played.positions.reshape(-1, 5, 2) - detector.true_positions(played.flat)).max(
        -1
    )
    within_two = (error <= 2).mean(axis=0)
    print(f"{len(error)} frames; within 2 pixels {within_two}; worst {error.max(axis=0)}")
    assert (within_two[:4] > 0.99).all()
    assert within_two[4] > 0.9  # it can be hidden, and RAM shows a catch a frame early


def test_the_48_numbers_are_four_steps_of_positions_and_timers(played):
    seen, going_on = played.seen.reshape(-1, 2, 4, 12), ~played.first[1:]
    np.testing.assert_array_equal(seen[1:, :, :3][going_on], seen[:-1, :, 1:][going_on])
    positions = seen[:, :, 3, :10].reshape(-1, 2, 5, 2) * (24, 40) + (80, 105)
    np.testing.assert_allclose(positions, played.positions, atol=1e-3)
    np.testing.assert_allclose(seen[:2700, 0, 3, 10], np.arange(2700) / 2700, atol=1e-6)
    np.testing.assert_array_equal(seen[..., 3, 11] == 0, played.first | (played.reward != 0))
    assert played.first.sum() > 2
    assert (np.ptp(seen[played.first], axis=1) == 0).all()  # no history leaks into a new game


def test_what_is_hidden_stays_where_it_was(played):
    found = detector.detect(played.screen[None], detector.FACE_OFF[None])
    screen = played.screen.copy()
    screen[int(found[0, 0, 1]) + 10 :] = 192  # ice over all but our upper skater
    previous = found + 3
    hidden = detector.detect(screen[None], previous)
    np.testing.assert_array_equal(hidden[0, 0], found[0, 0])
    np.testing.assert_array_equal(hidden[0, [1, 3]], previous[0, [1, 3]])
    np.testing.assert_array_equal(detector.detect(screen[None] * 0 + 192, previous), previous)


def test_the_overlay_marks_each_position_on_a_copy(played):
    changed = (detector.overlay(played.screen, detector.FACE_OFF) != played.screen).any(axis=-1)
    columns, rows = np.rint(detector.FACE_OFF).astype(int).T
    assert changed[rows, columns].all()
    assert changed.sum() == 5 * 13


def test_the_holder_has_the_puck_on_his_stick(played):
    held = played.flat[ram.possession(played.flat) != 0]
    position = ram.positions(held)
    offset = position[:, 4] - position[np.arange(len(held)), held[:, ram.HOLDER]]
    assert set(held[:, ram.HOLDER]) == {0, 1, 2, 3}
    assert (np.abs(offset) <= (16, 4)).all()


def test_play_stops_after_each_goal(played):
    in_play = ram.in_play(played.ram[:, 0])
    goals = np.flatnonzero(played.reward[:-40, 0])
    assert len(goals) > 3
    for goal in goals:
        assert in_play[goal - 2]
        assert not in_play[goal + 1 : goal + 31].any()
        assert in_play[goal + 34]


def test_a_free_puck_moves_at_its_stored_speed(played):
    memory = played.ram[:, 0]
    speed = memory[:, ram.PUCK_SPEED].view(np.int8) + memory[:, ram.PUCK_SPEED_FRACTION] / 256
    free = ram.in_play(memory) & (ram.possession(memory) == 0)
    error = np.diff(ram.positions(memory)[:, 4], axis=0) - atari.FRAME_SKIP / 2 * speed[:-1, ::-1]
    assert (np.abs(error[free[:-1] & free[1:]]) <= 2).mean() > 0.9  # the rest are bounces


def test_the_controlled_skater_is_the_one_nearer_the_puck(played):
    memory = played.flat[ram.in_play(played.flat)]
    y = ram.positions(memory)[..., 1]
    lower_is_nearer = np.abs(y[:, 2:4] - y[:, 4:]) < np.abs(y[:, :2] - y[:, 4:])
    assert (ram.controlled(memory) == [0, 1] + 2 * lower_is_nearer).mean() > 0.8


def test_features_are_of_unit_size_and_none_is_constant(played):
    assert np.abs(played.features).max() < 4
    assert (played.features.std(axis=(0, 1)) > 1e-4).all()


def test_the_potential_prefers_having_the_puck(played):
    potential, possession = features.potential(played.flat), ram.possession(played.flat)
    assert potential[possession > 0].mean() > potential[possession < 0].mean() + 1.5
    assert not potential[~ram.in_play(played.flat)].any()
