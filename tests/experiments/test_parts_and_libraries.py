"""A part is used or refused, and what we assume of our libraries holds."""

import json
import sys
import tomllib
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from packaging.requirements import Requirement

import agents
import games
from experiments import evaluation, export, reinforce, runs, training
from experiments.errors import UserError
from experiments.evaluation.exact import is_listable
from experiments.evaluation.players import has_bot
from experiments.flags import leagues
from experiments.runs.migrations import format_2
from experiments.runs.specs import named
from games import capabilities
from games.microrts import archive
from tests.toy_games import HighCard

KEY, ROOT = jax.random.key(0), Path(__file__).parents[2]
ABILITIES = (
    "at_once bot first_moves first_step_of for_bot mover openings outside_bot perfect_information "
    "recast render scripted sequence_form solo step_or_restart svg symmetries tree twin"
)


@pytest.mark.parametrize("value", [3, "word"])
def test_an_attribute_that_shares_a_name_gives_no_ability(value):
    game = type("Plain", (HighCard,), dict.fromkeys(ABILITIES.split(), value))()
    kinds = [x for x in vars(capabilities).values() if getattr(x, "_is_runtime_protocol", False)]
    assert len(kinds) > 9
    assert not any(isinstance(game, kind) for kind in kinds)
    assert not any(test(game) for test in (is_listable, has_bot, capabilities.hides_nothing))
    assert evaluation.play(game, None, episodes=4)["episodes"] == 4


class Clock(agents.StatefulObjective):
    def init(self, network, params, players):
        return -1.0

    def begin(self, state, steps):
        return steps

    def __call__(self, output, unroll, reference):
        return output.value.sum(), {"told": reference}


def test_distil_tells_its_objective_the_time_and_refuses_what_it_would_ignore():
    network = agents.make_network(HighCard.spec, agents.Architecture(width=4))
    parts = {"teacher": agents.Agent.of(HighCard.spec, network, network.init(KEY)), "num_envs": 4}
    parts |= {"network": network, "optimiser": optax.sgd(0.0), "objective": Clock()}
    trainer = training.Distil(HighCard(), **parts)
    state, _ = trainer.step(trainer.init(KEY))
    assert trainer.step(state)[1]["told"] == state.steps > 0
    for ignored in ({"replay_ratio": 1}, {"augment": True}):
        with pytest.raises(UserError, match=next(iter(ignored))):
            training.Distil(HighCard(), **parts, **ignored)


class Flat(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return observation.reshape(len(observation), -1)


def test_a_torso_that_cannot_read_a_dict_is_shown_its_form():
    with pytest.raises(ValueError, match=r"cannot read the observation {'board': \['N', 3, 3, 2\]"):
        agents.make_network(games.make("tic_tac_toe").spec, agents.Architecture(torso=Flat()))


@pytest.mark.parametrize("name", ["ice_hockey_detector", "minicraft", "microrts"])
def test_muon_takes_no_output_layer_and_no_embedding(name):
    agent = runs.load_agent(name)
    state = jax.eval_shape(reinforce.Config(muon=True).optimiser().init, agent.params)
    taken = {k: x for k, x in named(state, "/").items() if "/muon/" in k and x.ndim == 2}
    wide = {size for size in agent.spec.actions.values() if size not in (32, 64)}
    assert len(taken) >= 2
    assert not [k for k, x in taken.items() if x.shape[1] in wide or k.endswith("embedding")]


def test_layers_that_muon_trained_in_format_2_get_adams_moments(monkeypatch, tmp_path):
    params, rng = runs.load_agent("ice_hockey_detector").params, np.random.default_rng(0)
    fresh = named(reinforce.Config(muon=True).optimiser().init(params), ".")
    matrix = optax.contrib.MuonDimensionNumbers()
    monkeypatch.setattr(
        "experiments.flags.network._hidden_matrices",
        lambda tree: jax.tree.map(
            lambda x: matrix if x.ndim == 2 and min(x.shape) > 16 else None, tree
        ),
    )
    then = named(reinforce.Config(muon=True).optimiser().init(params), ".")
    # The momentum of gradients with a variance of 1, at a decay of 0.9.
    old = {
        k: sum(0.1 * 0.9**i * rng.normal(size=x.shape) for i in range(50)) for k, x in then.items()
    }
    new, added = format_2.upgraded(old, fresh, tmp_path), fresh.keys() - old.keys()
    assert added
    assert all(new[name].shape == x.shape for name, x in fresh.items())
    for name in added:
        if ".nu." in name:
            assert new[name].mean() == pytest.approx(1, rel=0.2)
        else:
            np.testing.assert_array_equal(new[name], old[name.replace(".adam.", ".muon.")])


def test_an_export_names_its_jax_and_no_path_of_this_machine(tmp_path):
    export.run(
        export.Config(
            agent=ROOT / "experiments/pretrained/leduc_poker", workdir=tmp_path, onnx=False
        )
    )
    assert json.loads((tmp_path / "export.json").read_text())["jax"] == jax.__version__
    for path in tmp_path.iterdir():
        assert not any(str(x).encode() in path.read_bytes() for x in (ROOT, tmp_path, sys.prefix))


@pytest.mark.parametrize(
    ("platform", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.12", True),
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.13", True),
        ("darwin", "x86_64", "3.12", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_envpool_is_required_where_it_has_a_wheel(platform, machine, python, has_wheel):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (marker,) = (x.marker for x in map(Requirement, needed) if x.name == "envpool")
    system = {"sys_platform": platform, "platform_machine": machine, "python_version": python}
    assert marker.evaluate(system) == has_wheel


@pytest.mark.parametrize("name", ["ice_hockey", "obtain_diamond"])
def test_without_envpool_its_games_say_what_is_missing(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    with pytest.raises(games.GameError, match="needs envpool"):
        games.open_pool(games.make(name), 1, 0)


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_pettingzoos_games_come_from_its_registry_and_mpe_has_moved():
    assert games.make("pettingzoo/classic/rps-v2").spec.actions == {"action": 3}
    with pytest.raises(games.GameError, match=r"mpe2\.simple_tag_v4:parallel_env"):
        games.make("pettingzoo/mpe/simple_tag_v3")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("uv.toml", 'index-url = "https://index.example/simple"'),
        ("uv.toml", '[[index]]\nurl = "https://index.example/simple"\ndefault = true'),
        ("pyproject.toml", '[tool.uv.pip]\nindex-url = "https://index.example/simple"'),
    ],
)
def test_microrts_is_fetched_from_the_index_in_uvs_files(name, text, tmp_path, monkeypatch):
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL", "UV_CONFIG_FILE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(text)
    assert archive._indexes() == ["https://index.example/simple"]


def test_an_exploiters_flagfile_of_another_script_says_so():
    with pytest.raises(UserError, match=r"mho_paper is for matrix_game\.py"):
        leagues.exploiter_flags("mho_paper")
