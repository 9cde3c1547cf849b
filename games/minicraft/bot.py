"""The scripted players. They see what an agent sees, and give the same commands."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from games.contract import Action, Array, GameError, TimeStep
from games.minicraft import rules
from games.minicraft.plans import LETTERS, PLANS, SKILLS, STRATEGIES, Plan, Skill
from games.minicraft.rules import CELLS, MAKE, SIDE, SLOTS, Do, Thing
from games.minicraft.view import Entity, Layer
from games.strategy import commands

_PLACES = 2 * rules.CENTRES / rules.SIZE - 1  # as entities show them
_RALLY, _ENEMY_HOME = 2 * SIDE + 2, CELLS - 1 - rules.HOME
# Where each building is best put. The nearest free site is taken.
_BEST_SITE = rules.CENTRES[[rules.HOME, 1, 2 * SIDE + 1, 2, _RALLY]] + (0.0, 0.1)
_CELL = 2 / SIDE  # a cell's side, in those units
_LAST_CALL = 0.7  # from this share of the time on, any soldier is a wave


class Persona(NamedTuple):
    """A scripted player for one episode, with a plan for each of R races.

    Attributes:
        things: `[R, 16]`, padded with the base.
        wave: `[R]`.
    """

    things: Array
    wave: Array
    skill: Skill

    @property
    def rating(self) -> Array:
        return self.skill.rating


class _Command(NamedTuple):
    """It is given if it is `wanted` and possible. `units` is `[S]`, in rising order of choice."""

    wanted: Array
    do: Array
    units: Array
    cell: Array = 0
    enemy: Array = 0
    queued: Array = False


@dataclasses.dataclass(frozen=True)
class Bot:
    """Plays each episode with one of these strategies, at one of these levels."""

    strategies: tuple[str, ...]
    skills: tuple[str, ...]

    def draw(self, key: jax.Array) -> Persona:
        each = [
            persona([PLANS[race][STRATEGIES.index(name)] for race in rules.RACES], SKILLS[skill])
            for name in self.strategies
            for skill in self.skills
        ]
        index = jax.random.randint(key, (), 0, len(each))
        return jax.tree.map(lambda *options: jnp.asarray(np.stack(options))[index], *each)

    def act(self, step: TimeStep, who: Persona, key: jax.Array) -> Action:
        """For one player's view of a step: the first command on its list that is due."""
        seen, luck = step.observation, jax.random.uniform(key, (2,))
        rest = _Command(luck[0] < who.skill.lapses, Do.NOTHING, jnp.zeros(SLOTS))
        defend, attack, boost, focus, press_on, gather = _army(seen, who)
        idle = seen["entities"][:SLOTS, Entity.IDLE] * seen["entities"][:SLOTS, Entity.WORKER]
        harvest = _Command(True, Do.HARVEST, idle * (2 + seen["entities"][:SLOTS, Entity.X]))
        duties = [rest, defend, attack, boost, _production(seen, who), harvest, focus, press_on]
        duties += [gather, rest._replace(wanted=True)]

        every = jax.tree.map(lambda *fields: jnp.array(fields), *duties)
        units = every.units * seen["masks"]["select"][every.do, :SLOTS]
        due = every.wanted & step.legal[commands.TYPE][every.do]
        first = (due & (units.any(axis=1) | (every.do == Do.NOTHING))).argmax()
        command = jax.tree.map(lambda field: field[first], every._replace(units=units))
        delay = jnp.int32(luck[1] * who.skill.delays) * step.legal[commands.DELAY][-1]
        return _spelt(command, seen["masks"], step.legal) | {commands.DELAY: delay}


def named(name: str) -> Bot:
    """From a strategy, a level, both with a colon between, or `ladder` for any of each."""
    words = {*name.split(":")} - {""}
    if unknown := sorted(words - {*STRATEGIES, *SKILLS, "ladder"}):
        raise GameError(
            f"There is no scripted:{unknown[0]}. The strategies are {', '.join(STRATEGIES)}; the "
            f"levels are {', '.join(SKILLS)}, or ladder for all."
        )
    skills = [skill for skill in SKILLS if {skill, "ladder"} & words] or ["middling"]
    return Bot(tuple(each for each in STRATEGIES if each in words) or STRATEGIES, tuple(skills))


def persona(plans: list[Plan], skill: Skill) -> Persona:
    """From a plan for each race."""
    things = [[LETTERS[letter] for letter in plan.things.ljust(SLOTS, "_")] for plan in plans]
    return Persona(np.array(things), np.array([plan.wave for plan in plans]), skill)


def _production(seen: dict[str, Any], who: Persona) -> _Command:
    """The first thing of the plan that it lacks, or the supply for it."""
    scalars, own = seen["scalars"], seen["entities"][:SLOTS]
    plan = jnp.asarray(who.things)[scalars["races"][0].argmax()]
    owned, most = scalars["owned"].sum(axis=1), scalars["owned"].shape[1]
    count = jnp.tril(plan[:, None] == plan).sum(axis=1)
    count += rules.FIRST_WORKERS * (plan == Thing.WORKER)
    lacks = (plan != Thing.BASE) & ((count > owned[plan]) | (count > most))
    thing = plan[lacks.argmax()]
    hungry = scalars["room"][0].sum() < jnp.asarray(rules.EATS)[thing]
    thing = jnp.where(hungry & (owned[Thing.SUPPLY] == 0), Thing.SUPPLY, thing)

    site = ((rules.CENTRES - jnp.asarray(_BEST_SITE)[thing.clip(0, Thing.TURRET)]) ** 2).sum(axis=1)
    built = (own[:, Entity.BASE : Entity.WORKER].any(axis=1))[:, None]
    taken = (built & (seen["cells"][:SLOTS, None] == np.arange(CELLS))).any(axis=0)
    cell = jnp.where(rules.SITES & ~taken, site, jnp.inf).argmin()
    # The shortest queue, or a worker that is mining. It does not tie up minerals in a long queue.
    appeal = (3 - own[:, Entity.MAKING] + own[:, Entity.HARVEST] + own[:, Entity.X] / 2).clip(0)
    return _Command(lacks.any(), MAKE + thing, appeal * (own[:, Entity.MAKING] < 2), cell)


def _army(seen: dict[str, Any], who: Persona) -> list[_Command]:
    rows, cells = jnp.float32(seen["entities"]), seen["cells"]
    own, foes = rows[:SLOTS], rows[SLOTS:]
    place, going = own[:, Entity.X : Entity.Y + 1], own[:, Entity.TO_X : Entity.TO_Y + 1]
    soldiers = own[:, Entity.LIGHT : Entity.SPECIAL + 1].any(axis=1)
    idle, charging, forward = own[:, Entity.IDLE] > 0, own[:, Entity.ATTACK_MOVE] > 0, place.sum(1)
    away = (forward > 0) | (charging & (going.sum(axis=1) > 0))
    gaps = ((place[:, None] - foes[:, Entity.X : Entity.Y + 1]) ** 2).sum(axis=-1)
    near = (gaps < (2 * _CELL) ** 2) & soldiers[:, None] & (foes[:, Entity.PRESENT] > 0)
    engaged, armed = near.any(axis=1), foes[:, Entity.TURRET : Entity.SPECIAL + 1].any(axis=1)

    def these(where: Array) -> Array:
        return (soldiers & where) * (3 + forward)

    layers, progress = seen["map"].reshape(CELLS, -1), _PLACES.sum(axis=1)
    intruders = layers[:, Layer.ENEMIES] & (_PLACES.max(axis=1) < -_CELL)
    threat = jnp.where(intruders, progress, jnp.inf).argmin()
    known = layers[:, Layer.SCOUTED]
    goal = jnp.where(known.any(), jnp.where(known, progress, jnp.inf).argmin(), _ENEMY_HOME)
    wave = jnp.asarray(who.wave)[seen["scalars"]["races"][0].argmax()]
    ready = (soldiers.sum() >= wave) | (seen["scalars"]["amounts"][-1] > _LAST_CALL)
    waiting = ~away & ~engaged & ~intruders.any() & ready
    weakest = jnp.where(near.any(axis=0) & armed, foes[:, Entity.HEALTH], jnp.inf).argmin()
    focusing = own[:, Entity.ATTACK] > 0
    micro = who.skill.micro & (near & armed).any()
    return [
        _Command(intruders.any(), Do.ATTACK_MOVE, these(~away & ~engaged & ~charging), threat),
        _Command(True, Do.ATTACK_MOVE, these(waiting | (away & idle & ~engaged)), goal),
        _Command(micro, Do.BOOST, these((near & armed).any(axis=1))),
        _Command(micro, Do.ATTACK, these(near[:, weakest] & ~focusing), enemy=SLOTS + weakest),
        _Command(
            True, Do.ATTACK_MOVE, these(away & focusing & (own[:, Entity.QUEUED] == 0)), goal, 0, 1
        ),
        _Command(
            True, Do.MOVE, these(~away & idle & ~engaged & (cells[:SLOTS] > 4 * SIDE)), _RALLY
        ),
    ]


def _spelt(command: _Command, masks: dict[str, Array], legal: dict[str, Array]) -> Action:
    """The heads of a command, or of the move of the camera that it needs first."""
    points = masks["point"][command.do]
    off_screen = points.any() & ~points[command.cell] & legal[commands.TYPE][Do.CAMERA]
    do = jnp.where(off_screen, Do.CAMERA, command.do)
    mask = {name: each[do] for name, each in masks.items()}
    appeal, slots = jax.lax.top_k(command.units * mask["select"][:SLOTS], rules.SELECTIONS)
    picks = (slots + 1) * (appeal > 0) * (mask["several"] | (np.arange(rules.SELECTIONS) == 0))
    action = {
        commands.TYPE: do,
        commands.QUEUED: command.queued * mask["queued"],
        commands.TARGET_UNIT: (command.enemy + 1) * mask["target"].any(),
        commands.TARGET_POINT: (command.cell + 1) * mask["point"].any(),
    }
    action |= dict(zip(commands.selections(legal), picks, strict=True))
    return {head: jnp.int32(choice) for head, choice in action.items()}
