"""A game's entry, in the registry and as a user's own."""

import dataclasses
import subprocess
import sys

import pytest

import games
from experiments import evaluate, reinforce
from experiments.errors import UserError
from games import registry
from games.catch.game import Catch
from games.options import declared

HERE = "tests.games.test_entries"


@dataclasses.dataclass(frozen=True)
class Options:
    speed: float = 5.0


def _make(name, options):
    game = Catch()
    game.spec = dataclasses.replace(game.spec, steps_per_second=options.speed)
    return game


MINE = games.Entry(
    make=_make,
    options=Options,
    torso="tests.own_parts:Tanh(size=5)",
    defaults={"discount": 0.5, "learning_rate": 0.25, "epochs": 2},
)
WRONG = games.Entry(make=_make, options=Options, defaults={"workdir": "elsewhere"})


def test_games_that_share_an_option_declare_it_alike():
    for entry in registry.ENTRIES:
        for name, field in declared(entry.options).items():
            shared = registry.OPTIONS[name]
            assert (field.type, field.default) == (shared.type, shared.default)
            assert entry.title


def test_a_users_entry_has_options_and_defaults_which_flags_replace():
    assert games.make(f"{HERE}:MINE").spec.steps_per_second == 5
    assert games.make(f"{HERE}:MINE(speed=2)").spec.steps_per_second == 2
    config = reinforce.Config(game=f"{HERE}:MINE", discount=0.99).resolved()
    assert (config.discount, config.learning_rate, config.epochs) == (0.99, 0.25, 2)
    with pytest.raises(UserError, match="cannot give workdir a default"):
        reinforce.Config(game=f"{HERE}:WRONG").resolved()


@pytest.mark.long
def test_naming_a_users_entry_names_its_torso(tmp_path):
    game = f"{HERE}:MINE"
    reinforce.run(reinforce.Config(game=game, total_steps=500, clip_seconds=0, workdir=tmp_path))
    assert MINE.torso in (tmp_path / "agent/agent.json").read_text()
    assert evaluate.run(evaluate.Config(agent=tmp_path, game=game, episodes=2))["episodes"] == 2
    with pytest.raises(UserError, match="cannot make code run"):
        evaluate.run(evaluate.Config(agent=tmp_path, episodes=2))


def test_resuming_under_another_game_does_not_import_the_stored_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "planted_game.py").write_text("raise SystemExit")
    (tmp_path / "episodes").mkdir()
    (tmp_path / "episodes/0.npz").touch()
    (tmp_path / "run.json").write_text('{"format": 1, "script": "reinforce"}')
    (tmp_path / "flags.cfg").write_text("--game=planted_game:ENTRY")
    with pytest.raises(UserError, match="--game is catch but was planted_game:ENTRY"):
        reinforce.run(reinforce.Config(workdir=tmp_path))


def test_the_help_of_a_game_loads_none_of_its_libraries():
    program = """
import sys
from experiments import self_play
for game in ("pong", "ice_hockey", "microrts", "kuhn_poker", "CartPole-v1"):
    self_play.main([f"--game={game}", "--help"])
sys.exit(", ".join({"envpool", "gymnasium", "jpype", "pgx", "pyspiel"} & {*sys.modules}) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
