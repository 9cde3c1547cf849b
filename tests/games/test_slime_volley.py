"""Our Slime Volleyball, frame by frame beside the original package."""

import jax
import numpy as np
import pytest

import games
from experiments import evaluate
from games.people.pads import REACH, Pad
from games.slime_volley import original, physics
from games.slime_volley.game import HOLD, SlimeVolley, State


def state_of(env):
    def body(*things):
        fields = (np.array([getattr(t, name) for t in things], float) for name in Body._fields)
        return Body(*(field.squeeze() for field in fields))

    game, Body = env.game, physics.Body
    slimes = game.agent_right, game.agent_left
    court = physics.Court(body(game.ball), body(*slimes), np.int32(game.delayScreen.life))
    return State(court, np.int32([slime.life for slime in slimes]), np.int32(env.t))


@pytest.mark.parametrize("hold", [1, HOLD])
@pytest.mark.long
def test_every_step_equals_the_originals(hold):
    """Baselines that sometimes slip reach every wall. Rounding alone would part two long games."""
    package, rng, game = original.package(), np.random.default_rng(0), SlimeVolley(hold)
    env, policies = package.SlimeVolleyEnv(), [package.BaselinePolicy() for _ in range(2)]
    env.game.np_random, rows, done = rng, [], True
    while len(rows) < 30_000 // hold:
        if done:
            seen, slip = [env.reset()] * 2, rng.choice([0, 0.3, 1])
            env.t = int(rng.choice([0, 2850]))  # near the time limit
        wanted = [policy.predict(own) for policy, own in zip(policies, seen, strict=True)]
        keys = [[f and not b, b and not f, jump] for f, b, jump in wanted]
        action = [
            rng.integers(6) if rng.random() < slip else env.action_table.index(k) for k in keys
        ]
        before, total = state_of(env), 0
        for _ in range(hold):
            first, reward, done, info = env.step(*(env.action_table[each] for each in action))
            seen, total = [first, info["otherObs"]], total + reward
        rows.append((before, np.array(action), state_of(env), np.array(seen), total, done))
    before, action, after, seen, reward, done = jax.tree.map(lambda *x: np.stack(x), *rows)

    with jax.enable_x64():
        step = jax.jit(jax.vmap(game.step, (0, 0, None)))
        ours, step = jax.device_get(step(before, {"action": action}, jax.random.key(0)))
    np.testing.assert_array_equal(step.reward, np.stack([reward, -reward], axis=1))
    np.testing.assert_array_equal(step.last, done)
    assert step.terminated.any()
    assert step.truncated.any()
    is_served = reward != 0  # the new ball's speed is random
    same = np.ones(seen.shape, bool)
    same[is_served, :, 6:8] = hold == 1
    np.testing.assert_allclose(step.observation[same], seen[same], atol=1e-9)
    for state_ours, theirs in zip(*map(jax.tree.leaves, (ours, after)), strict=True):
        np.testing.assert_allclose(state_ours[~is_served], theirs[~is_served], atol=1e-9)
    np.testing.assert_array_equal(ours.lives, after.lives)
    np.testing.assert_array_equal(ours.court.wait, after.court.wait)


def test_a_match_starts_as_the_originals_does():
    env = original.package().SlimeVolleyEnv()
    env.game.np_random = np.random.default_rng(0)
    theirs = np.stack([env.reset() for _ in range(2000)])
    _, step = jax.jit(jax.vmap(SlimeVolley().init))(jax.random.split(jax.random.key(0), 2000))
    for figure in (np.min, np.max, np.mean):
        np.testing.assert_allclose(figure(step.observation[:, 0], 0), figure(theirs, 0), atol=0.1)


@pytest.mark.parametrize("name", ["slime_volley", "slimevolleygym"])
@pytest.mark.long
def test_both_keep_the_contract_and_run_at_the_same_speed(name):
    game = games.make(name)
    assert games.check(game, steps=400) >= 2
    assert game.spec.steps_per_second == 30 / HOLD


def test_a_person_who_pushes_left_runs_left_in_either_seat():
    game = SlimeVolley()
    action = [game.action_for(Pad(x=-REACH, y=REACH), seat)["action"] for seat in range(2)]
    state, _ = game.init(key := jax.random.key(0))
    after, _ = jax.jit(game.step)(state, {"action": np.array(action)}, key)
    assert (after.court.slimes.x < state.court.slimes.x).all()
    assert (after.court.slimes.y > state.court.slimes.y).all()
    before, later = map(jax.jit(game.render), (state, after))
    assert before.shape == (240, 480, 3)
    assert (before != later).any()


@pytest.mark.long
def test_the_shipped_agent_holds_its_own_in_the_original():
    config = evaluate.Config(agent="slime_volley", game="slimevolleygym", episodes=4)
    assert evaluate.run(config)["mean_return"] > -1  # random play loses all five lives
