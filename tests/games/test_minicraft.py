"""The rules of minicraft, its limits, its fog and its bots. One compiled step serves most tests."""

import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import games
from agents.acting import by_player
from games import conformance, strategy
from games.contract import Cast, step_batch
from games.minicraft import bot, build_order, economy, interface, plans, rules, side, view
from games.minicraft.interface import Limits
from games.minicraft.rules import Do, Thing
from games.strategy import coach

pytestmark = pytest.mark.long

GAME = games.make("minicraft_mixed")
LIMITED = games.make("minicraft", reaction=2, max_actions=3, camera=1)
OBEY = jax.jit(functools.partial(interface.obey, limits=Limits()))
WORK, START = jax.jit(economy.work), jax.jit(side.start)


def command(do, *slots, cell=-1, **more):
    picks = {f"selected_{index:02}": slot + 1 for index, slot in enumerate(slots)}
    chosen = {"action_type": do, "target_point": cell + 1} | picks | more
    return {head: np.int32(chosen.get(head, 0)) for head in GAME.spec.actions}


def new_side(minerals=1000.0):
    me = jax.device_get(START(np.int32(0), jax.random.key(0)))
    return me._replace(minerals=np.int32(minerals))


def after(me, *script):
    """Follows commands, and for a number lets so many steps pass."""
    for each in script:
        for _ in range(each if isinstance(each, int) else 0):
            me = WORK(me)
        me = me if isinstance(each, int) else OBEY(me, new_side(), each)[0]
    return me


@functools.cache
def battles():
    """`[150, race, first, second, copy]` steps between the expert strategies."""
    grid = np.array(list(itertools.product(range(3), range(3), range(3), range(2))), np.int32)
    each = [[plans.PLANS[race][i] for race in rules.RACES] for i in range(3)]
    seated = [bot.persona(each[i], plans.SKILLS["expert"]) for i in grid[:, 1:3].ravel()]
    who = jax.tree.map(lambda *fields: np.stack(fields), *seated)
    blank = jax.eval_shape(GAME.init, jax.random.key(0))[0]
    state = jax.tree.map(lambda x: np.zeros((len(grid), *x.shape), x.dtype), blank)
    state = GAME.recast(state, Cast(grid[:, [0, 0]], np.zeros((len(grid), 2), bool)))

    @jax.jit
    def play(state, last, action, key):
        state, step = step_batch(GAME, state, last, action, key)
        keys = jax.random.split(key, 2 * len(grid))
        action = jax.vmap(GAME.bot("").act)(by_player(step), who, keys)
        return state, step, jax.tree.map(lambda x: x.reshape(-1, 2), action)

    last, history = np.ones(len(grid), bool), []
    action = dict.fromkeys(GAME.spec.actions, np.zeros((len(grid), 2), np.int32))
    for t in range(rules.MAX_STEPS + 1):
        state, step, action = play(state, last, action, jax.random.key(t))
        history.append((step, action))
        last = step.last
    stacked = jax.tree.map(lambda *xs: np.stack(xs), *history)
    return jax.tree.map(lambda x: x.reshape(len(x), 3, 3, 3, 2, *x.shape[2:]), stacked)


def test_in_every_race_the_strategies_beat_each_other_in_a_cycle():
    steps, _ = battles()
    assert steps.last.any(axis=0).all()
    first_end = steps.last.argmax(axis=0)[None]
    result = np.take_along_axis(steps.reward[..., 0], first_end, axis=0)[0]
    margin = (result - result.swapaxes(1, 2)).mean(axis=-1)
    assert (margin[:, [0, 1, 2], [1, 2, 0]] > 0).all()
    assert (steps.reward.sum(axis=-1) == 0).all()
    assert (steps.reward[~steps.last] == 0).all()


def test_players_are_of_the_race_that_they_were_cast_as_in_every_episode():
    races = battles()[0].observation["scalars"]["races"].argmax(axis=-1)
    assert (np.moveaxis(races, 1, -1) == np.arange(3)).all()


def test_bots_give_legal_commands_and_use_every_argument():
    steps, action = battles()
    for head, choice in action.items():
        assert np.take_along_axis(steps.legal[head], choice[..., None], axis=-1).all()
        assert choice.any() or head == "delay"
    assert {Do.BOOST, Do.ATTACK, Do.MAKE_WEAPONS, Do.MAKE_TURRET} <= {*action["action_type"].flat}


def test_a_limited_game_keeps_the_contract_and_its_limits():
    assert conformance.check(LIMITED, steps=rules.MAX_STEPS + 5) > 0
    pool = games.open_pool(LIMITED, 2, 0)

    def play(*commands):
        steps = [pool.reset()]
        steps += [pool.step({h: np.full((2, 2), x) for h, x in c.items()}) for c in commands]
        return jax.tree.map(lambda *xs: np.stack(xs)[:, 0], *steps)

    steps = play(command(Do.MAKE_WORKER, 0), *[command(Do.NOTHING)] * 3)
    workers = steps.observation["scalars"]["owned"][:, 0, Thing.WORKER].sum(axis=-1)
    assert workers.tolist() == [2, 2, 2, 3, 3]

    steps = play(*[command(Do.CAMERA, cell=36)] * 12)
    free = steps.legal["action_type"][:, 0, Do.CAMERA]
    assert free.tolist() == [True] * 3 + [False] * 7 + [True] * 3
    targets = steps.observation["masks"]["point"][-1, 0, Do.MOVE]
    assert np.flatnonzero(targets).tolist() == [27, 28, 29, 35, 36, 37, 43, 44, 45]

    steps = play(command(Do.NOTHING, delay=2), *[command(Do.NOTHING)] * 2)
    assert steps.legal["action_type"][:, 0, 1:].any(axis=-1).tolist() == [True, False, False, True]


@jax.jit
def shown(me, foe):
    return view.observe(me, foe, 0 * me.wait, Limits()), interface.offer(me, foe, Limits())


@given(st.integers(0, 2**31), st.integers(1, rules.SLOTS - 1))
def test_a_player_learns_nothing_of_what_is_hidden(seed, slot):
    """It sees its own half. The enemy is in the other, but for slot 0, which is in plain sight."""
    rng, me, foe = np.random.default_rng(seed), new_side(), new_side()
    me = me._replace(sight=np.arange(rules.CELLS) < rules.CELLS // 2)
    visible = np.arange(rules.SLOTS) == 0
    foe = foe._replace(units=foe.units._replace(y=np.where(visible, np.float32(25), foe.units.y)))

    def scramble(x):
        return rng.integers(0, 9, x.shape).astype(x.dtype)

    secrets = ("order", "queued", "queue", "work", "minerals", "upgrades", "sight", "scouted")
    secrets += ("camera", "wait", "recent")
    other = foe._replace(**{name: jax.tree.map(scramble, getattr(foe, name)) for name in secrets})
    units = jax.tree.map(lambda x: np.where(visible, x, scramble(x)), foe.units)
    jax.tree.map(
        np.testing.assert_array_equal, shown(me, other._replace(units=units)), shown(me, foe)
    )

    stepped_out = np.arange(rules.SLOTS) == slot
    units = units._replace(y=units.y + np.float32(20) * stepped_out, health=units.health + 1)
    seen = shown(me, other._replace(units=units))[0]["entities"][rules.SLOTS :, view.Entity.ENEMY]
    assert np.flatnonzero(seen).tolist() == [0, slot]


def test_a_queue_is_paid_at_once_and_worked_off_in_turn():
    me = after(new_side(), *[command(Do.MAKE_WORKER, 0)] * 4)
    assert (me.minerals, me.owned[Thing.WORKER]) == (850, 5)  # the fourth found the queue full
    assert [after(me, n).finished[Thing.WORKER] for n in (2, 3, 6, 9)] == [2, 3, 4, 5]
    assert after(me, 1).minerals == 850 + 2 * rules.YIELD


def test_supply_and_the_tech_tree_limit_what_can_be_made():
    worker, depot = command(Do.MAKE_WORKER, 0), command(Do.MAKE_SUPPLY, 1, cell=1)
    me = after(new_side(), *[worker, 3] * 6)
    assert me.owned[Thing.WORKER] == 6
    assert after(me, depot, worker).owned[Thing.WORKER] == 6
    assert after(me, depot, 3, worker).owned[Thing.WORKER] == 7

    barracks, tech = command(Do.MAKE_BARRACKS, 1, cell=2), command(Do.MAKE_TECH, 1, cell=16)
    assert after(new_side(), barracks, tech).owned[Thing.TECH] == 0
    me = after(new_side(), barracks, 6, tech, 6, *[command(Do.MAKE_WEAPONS, 4)] * 2, 8)
    assert (me.upgrades.tolist(), me.owned[Thing.WEAPONS]) == ([True, False], 1)


def test_a_queued_order_waits_and_a_plain_one_replaces_both():
    me = after(new_side(), command(Do.MOVE, 1, 2, cell=5), command(Do.HARVEST, 2, queued=1))
    assert (me.order.do[1:3].tolist(), me.queued.do[1:3].tolist()) == (
        [Do.MOVE] * 2,
        [0, Do.HARVEST],
    )
    me = after(me, command(Do.ATTACK_MOVE, 2, cell=7))
    assert (me.order.do[2], me.queued.do[2]) == (Do.ATTACK_MOVE, Do.NOTHING)


@given(st.integers(0, 2**31))
def test_no_run_of_commands_overspends_or_overfills(seed):
    rng, me = np.random.default_rng(seed), new_side(400)
    for _ in range(25):
        do, slot, cell = rng.integers([len(Do), 5, 19])
        me = after(me, command(do, slot, cell=cell), 1)
    used, cap, free = jax.jit(_room)(me)
    assert me.minerals >= 0
    assert free >= 0
    assert used <= cap


def _room(me):
    return *economy.supply(me), economy.free_slots(me)


def test_pseudo_rewards_add_up_to_the_fall_in_distance():
    follow, me = jax.jit(build_order.follow), new_side()
    progress = coach.Progress(
        build_order.blank(), build_order.blank(), strategy.first_row(), {}, {}
    )

    def build(progress, *things):
        paid = 0.0
        for do, cell in things:
            progress = follow(progress._replace(rewards={}), me, np.int32(do), np.int32(cell), 0)
            paid += progress.rewards["order"]
        return progress.so_far, paid * strategy.LENGTH

    plan = [(Do.MAKE_BARRACKS, 2), (Do.MAKE_WORKER, -1), (Do.MAKE_LIGHT, -1), (Do.MAKE_SUPPLY, 1)]
    z, _ = build(progress, *plan)
    assert build_order.in_words(jax.device_get(z)).order == [
        ("barracks", 10, 2),
        ("light", None, None),
    ]
    progress = progress._replace(z=z)
    assert build(progress, *plan)[1] == pytest.approx(2)
    assert build(progress, (Do.MAKE_BARRACKS, 1))[1] == pytest.approx(1 - 0.8 * 16 / 36)
    assert build(progress, *plan, (Do.MAKE_TECH, 1))[1] == pytest.approx(1)


def test_the_coach_draws_from_the_match_up_and_turns_each_reward_on_a_quarter_of_the_time():
    z = jax.tree.map(lambda x: np.ones((2, *x.shape), x.dtype), build_order.blank())
    z["upgrades"][1] = False
    library = strategy.Library(z, np.array([[0, 0], [0, 1]]))
    trainer = coach.Coach(library, whole=True, races=3)
    start = jax.jit(
        jax.vmap(functools.partial(trainer.start, build_order.blank()), (None, None, 0))
    )
    keys = jax.random.split(jax.random.key(0), 2000)
    progress = start(np.array([0, 1]), True, keys)
    assert progress.z["built"].all()
    assert not progress.z["upgrades"].any()
    assert all(on.mean() == pytest.approx(0.25, abs=0.04) for on in progress.active.values())
    for races, guided in (([0, 0], False), ([1, 0], True)):
        progress = start(np.array(races), guided, keys)
        assert not any(x.any() for x in jax.tree.leaves((progress.z, progress.active)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: games.make("minicraft", camera=8), "camera must be at most 7"),
        (lambda: games.make("catch", reaction=1), "Only minicraft"),
        (lambda: GAME.bot("rush:grandmaster"), "no scripted:grandmaster"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(games.GameError, match=message):
        make()
