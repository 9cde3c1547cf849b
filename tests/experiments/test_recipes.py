"""Every shipped flagfile is built at its own size, and one of each kind trains at a tiny size.

It trains on what the flagfiles before it have made.
"""

import dataclasses
import fnmatch
import functools
import gzip
import importlib
import pickle
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from experiments import (
    demonstrate,
    imitation_study,
    league_study,
    recipes,
    report,
    self_play,
)
from experiments.evaluation import prediction
from experiments.flags import flagfile, leagues, network, parsing, reinforcement
from experiments.runs import agent_files
from experiments.runs.specs import GameSettings
from experiments.training import game_trainer, trainer
from games import JaxGame, matrix
from games.adapters import inspection
from tests.conftest import cut_atari_short, needs_n64
from tests.experiments.runs import rows
from tests.recordings import othello_pgn, random_othello, write_minerl

pytestmark = pytest.mark.long

SCRIPTS = {name: flagfile.script_in(path) for name, path in sorted(flagfile.shipped().items())}
# A study of leagues only runs other flagfiles, and `test_league_study.py` runs one.
NAMES = [name for name in SCRIPTS if SCRIPTS[name] not in ("recipes", "league_study")]
LEAGUE = "--unroll_length=2 --minibatches=1 --round_iterations=2 --synchronous --clip_seconds=0"
TINY = {
    "demonstrate": "--episodes=2",
    "evaluate": "--episodes=1",
    "imitate": "--total_steps=8 --batch_size=4 --held_out=0 --episodes=0 --clip_seconds=0",
    "distil": "--total_steps=40 --num_envs=4 --pairings=2 --unroll_length=4 --minibatches=1 "
    "--width=8 --episodes=2 --clip_seconds=0",
    "imitation_study": "--seeds=1 --episodes=2 --workers=1 --total_steps=15 --replay_ratios=1 "
    "--critic_warmup_steps=1 --variants=diamond_both --imitations=diamond_imitate_narrow+torso=mlp",
    "self_play": f"{LEAGUE} --total_steps=40 --measurements=0 --evaluation_share=0",
    "matrix_game": "--payoff=download.pkl --key=AlphaStar --iterations=3",
    "reinforce": "--total_steps=16 --num_envs=2 --unroll_length=2 --minibatches=1 --actors=1 "
    "--clip_seconds=0",
}
SEARCH = "--num_envs=4 --width=8 --simulations=2 --replay_capacity=8 --opening_moves=1"
OTHELLO = ("othello", "othello_short", "othello_scratch")
# Those of all the patterns that fit are added.
MORE = {
    "ministar_*": "--game=ministar_terran --team_size=1 --num_envs=12",
    "ministar_no_*": "--game=tests.toy_games:HighCard --team_size=0",
    "connect_four*": SEARCH,
    # A move is learnt from once the player's next turn has come, so a match needs two rounds.
    **dict.fromkeys(["kuhn_poker", "leduc_holdem"], "--num_envs=16 --unroll_length=4"),
    **dict.fromkeys(
        ["leduc_[elp]*[ro]", "liars_dice"],
        "--game=open_spiel/leduc_poker --num_envs=12 --pairings=6 --unroll_length=4",
    ),
    "roshambo*": "--num_envs=4 --pairings=2 --width=8 --lstm=4",
    "slime_[elv]*": "--num_envs=4 --pairings=2 --width=8",
    "draft_*": "--team_size=1 --num_envs=12",
    "ministar_draft": "--game=ministar_draft --opening_steps=1",
    **dict.fromkeys(OTHELLO, f"{SEARCH} --game=connect_four --init_from="),
    "othello_import*": "--episodes=100",
    "othello_supervised": "--width=8",
    **dict.fromkeys(
        ["othello_grhino", "othello_score"],
        "--agent=runs/othello_supervised --simulations=0 --opponent=random",
    ),
    "ministar_vtrace": "--game=tests.toy_games:HighCard --team_size=0 --torso=mlp",
    # Other tests play the games of other libraries, which are slow to compile.
    **dict.fromkeys(
        ["minatar_breakout", "simple_spread", "smax_2s3z"],
        "--game=tests.toy_games:Crew --torso=mlp",
    ),
    **dict.fromkeys(
        ["simple_tag", "smax_league", "magent_battle"],
        "--game=tests.toy_games:HighCard --num_envs=12",
    ),
    "phantom_*": "--num_envs=16 --unroll_length=4 --width=8",
    "microrts_tournament": "--agents=microrts/LightRush,microrts/WorkerRush",
    "microrts*demonstrate": "--demonstrator=microrts/WorkerRush --opponent=microrts/LightRush",
    "microrts_16x16_[dl]*": "--map=",
    **dict.fromkeys(
        ["microrts_l*", "microrts_main", "microrts_s*", "microrts_16x16_league"],
        "--num_envs=3 --pairings=3",
    ),
    "microrts_16x16_imitate": "--demonstrations=runs/microrts_demos --min_rating=0",
    "microrts_short": "--opening_weight=0.02",  # so that it shares the main stage's program
    "minicraft_demonstrate": "--game=minicraft_mixed --episodes=24 --max_actions=9",
    "minicraft_imitate": "--total_steps=0 --epochs=4",
    "minicraft_imitate_wins": "--min_rating=2",
    "minicraft_[elrs]*": "--game=minicraft_mixed --init_from=runs/minicraft_supervised --z_share=1 "
    "--pairings=12 --num_envs=12 --minibatches=2",
    "ice_hockey_demonstrate": "--search_width=2 --search_tries=1 --episodes=1",
    "ice_hockey_pixels": "--episodes=1 --replay_capacity=8",
    "ice_hockey_league": "--pairings=1 --num_envs=1",
    "n64_fighter_league": "--pairings=2 --num_envs=2 --unroll_length=8 --total_steps=500 "
    "--snapshot_steps=200",
    "n64_fighter_pixels": "--width=8",
    **dict.fromkeys(["diamond_imitate", "diamond_*_plain"], "--torso=mlp --width=8"),
    "minerl_imitate": "--torso=mlp --width=8 --lstm=8 --unroll_length=2 --held_out=0.3",
    "minerl_finetune": "--game=tests.recordings:minecraft --critic=shared --critic_warmup_steps=0",
}


def shrunk(config):
    """What depends on the flagfile's own values, or must also reach the runs of a study."""
    if type(config).__module__ == "experiments.reinforce":
        config = dataclasses.replace(config, unroll_length=2, minibatches=1, actors=1, num_envs=2)
        if config.replay_ratio:
            config = dataclasses.replace(config, replay_ratio=1, replay_capacity=4)
        return dataclasses.replace(config, critic_warmup_steps=min(config.critic_warmup_steps, 4))
    if type(config).__module__ == "experiments.imitate" and not config.total_steps:
        return dataclasses.replace(config, batch_size=4, epochs=min(config.epochs, 4), held_out=0)
    return config


def named(script):
    return [name for name in SCRIPTS if SCRIPTS[name] == script]


def parsed(name, *flags):
    config_type = importlib.import_module(f"experiments.{SCRIPTS[name]}").Config
    return parsing.parse(config_type, [f"--workdir=runs/{name}", f"--flagfile={name}", *flags])


def recipe(name):
    more = [
        MORE[each] for each in MORE if fnmatch.fnmatch(name, each) and "study" not in SCRIPTS[name]
    ]
    return shrunk(parsed(name, *" ".join([TINY[SCRIPTS[name]], *more]).split()))


@functools.cache
def traits(name):
    """Its settings that are words or switches, and the names of its numbers that are not 0."""
    if "study" in SCRIPTS[name]:  # their tiny runs keep little of their own
        return SCRIPTS[name], set()
    config = recipe(name)
    fields = (field for field in dataclasses.fields(config) if not field.metadata["free"])
    values = {field.name: getattr(config, field.name) for field in fields}
    values |= {"seed": 0, "sets": getattr(config, "demonstrations", ())}
    values["init_from"] = len(values.get("init_from", ""))
    words = {flag: x for flag, x in values.items() if type(x) in (str, bool, tuple)}
    return words, {flag for flag, x in values.items() if x and flag not in words}


def stands_for(trained, name):
    """Whether two flagfiles differ only in numbers, and the first uses all that the second does.

    Leagues need only share their game and their learner, since other tests run each scheme.
    """
    if SCRIPTS[trained] == SCRIPTS[name] == "self_play":
        return all(traits(trained)[0][x] == traits(name)[0][x] for x in ("game", "algorithm"))
    return traits(trained)[0] == traits(name)[0] and traits(trained)[1] >= traits(name)[1]


def run(config):
    return sys.modules[type(config).__module__].run(shrunk(config))


def remembered(function, key):
    made = {}

    def once(*arguments, **named):
        if (name := key(*arguments, **named)) is None:
            return function(*arguments, **named)
        return made[name] if name in made else made.setdefault(name, function(*arguments, **named))

    return once


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Runs a flagfile after those whose folders it names, unless an earlier one stands for it."""
    makers, trained = {recipe(name).workdir: name for name in NAMES}, {}

    @functools.cache
    def ran(name):
        config = recipe(name)
        for folder in re.findall(r"runs/\w+", flagfile.dumps(config)):
            if folder != config.workdir and folder in makers:
                ran(makers[folder])
        if like := next((each for each in trained if stands_for(each, name)), None):
            Path(config.workdir).parent.mkdir(exist_ok=True)
            Path(config.workdir).symlink_to(Path(recipe(like).workdir).absolute())
            return trained[like]
        return trained.setdefault(name, run(config))

    def same_learner(network, objective, optimiser):
        return network, objective, optimiser

    def same_actor(network, game, length, mesh, search=None):
        races = getattr(game, "races", None) or getattr(game, "race", None) or (search and game)
        return (races, network, length) if races and isinstance(game, JaxGame) else None

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("recipes"))
        patch.setattr("experiments.studies.worker.Worker.run", lambda _, config, __: run(config))
        # Flagfiles that differ little share their compiled programs, and none draws its report.
        optimiser = remembered(
            network.NetworkFlags.optimiser, lambda flags: (flags.max_gradient_norm, flags.muon)
        )
        patch.setattr(network.NetworkFlags, "optimiser", optimiser)
        patch.setattr(trainer, "Learner", remembered(trainer.Learner, same_learner))
        for name in ("Actor", "TurnTaking"):
            patch.setattr(game_trainer, name, remembered(getattr(game_trainer, name), same_actor))
        patch.setattr(game_trainer.GameTrainer, "_compiles", False)
        patch.setattr("experiments.reports.page.conclude", lambda *_: None)
        cut_atari_short(patch)
        Path("download.pkl").write_bytes(pickle.dumps({"AlphaStar": matrix.disc(6)}))
        for index in range(3):
            write_minerl(Path("minerl") / f"v3_player-{index}")
        for name in ("wthor_1977_2022.pgn.gz", "wthor_2023.pgn.gz"):
            Path(name).write_bytes(gzip.compress(othello_pgn(random_othello(0)[0]).encode()))
        demonstrate.run(demonstrate.Config(source="minerl", workdir="runs/minerl"))
        yield ran


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_n64] * name.startswith("n64"))
        for name in sorted(
            NAMES, key=lambda name: (name != "minicraft_races", -len(traits(name)[1]))
        )
    ],
)
def test_it_runs(ran, name):
    summary, folder = ran(name), Path(recipe(name).workdir)
    if "demonstrate" in name:
        assert summary["episodes"] == len([*folder.glob("episodes/*.npz")]) > 0
    elif "import" in name:
        assert (summary["games"], summary["episodes"]) == (1, 2)
    elif name in ("othello_grhino", "othello_score"):
        assert summary["prediction"]["episodes"] == 2 * summary["episodes"] == 2
    elif "tournament" in name:
        assert (folder / "tournament.html").exists()
        assert summary["elo"][0] < summary["elo"][1]
    elif "study" in SCRIPTS[name]:
        assert "that of one seed" in (folder / "report.html").read_text()
    else:
        assert summary["finished"]
        assert "players" not in summary or summary["players"] > 1
        assert rows(folder)[-1].get("gradient_norm", summary.get("updates")) > 0


@pytest.fixture
def uninspected(monkeypatch):
    """The tests of each adapter play its games."""
    monkeypatch.setattr(inspection, "inspect", lambda *_: inspection.Inspection())


@pytest.mark.parametrize("name", named("self_play"))
def test_a_league_is_consistent_at_its_own_size(name, tmp_path, uninspected):
    config = parsed(name).resolved()
    untaught = dataclasses.replace(config, init_from="", z_from=(), teacher_weight=0)
    assert leagues.make_trainer(untaught, tmp_path)[0].num_envs == config.num_envs
    (tmp_path / "again.cfg").write_text(flagfile.dumps(config))
    assert parsing.parse(self_play.Config, [f"--flagfile={tmp_path / 'again.cfg'}"]) == config


@pytest.mark.parametrize("name", named("league_study"))
def test_each_variant_of_a_study_has_settings_that_agree(name):
    config = parsed(name)
    variants = league_study._variants(config).values()
    settings = [league_study._settings(config, config.games[0], *each) for each in variants]
    assert len({*settings}) == len(config.variant or config.variants)
    for run in settings:  # exploiters come on top in AlphaStar's own comparison, and only there
        learners = len(run.scheme().init()[0].opponents) if name == "draft_figure_3" else 1
        assert run.total_steps == learners * config.total_steps
    exploiter = config.exploiter_flagfile or config.common
    assert not exploiter or SCRIPTS[exploiter] == "self_play"


@pytest.mark.parametrize("name", named("imitation_study"))
def test_each_variant_of_an_imitation_study_has_settings_that_agree(name):
    config, game = parsed(name), GameSettings("obtain_diamond")
    *_, start = (imitation_study._imitation(config, each) for each in config.imitations)
    runs = [
        run for v in config.variants for _, run in imitation_study._variants(config, v, game, start)
    ]
    assert len({*runs}) == len(config.variants) * max(len(config.replay_ratios), 1)


@pytest.mark.parametrize("name", named("recipes"))
def test_each_stage_has_its_own_folder_and_reads_only_earlier_ones(name):
    made = set()
    for _, _, config in recipes._stages([name], ()):
        folders = {*re.findall(r"runs/(?:paper/)?\w+", flagfile.dumps(config))}
        assert folders - made == {config.workdir}
        made.add(config.workdir)
    assert len(made) > 1


@pytest.mark.parametrize("name", named("reinforce"))
def test_fine_tuning_and_training_are_consistent_at_their_own_size(name, tmp_path, uninspected):
    config = parsed(name).resolved()
    stand_in = "obtain_diamond" if name.startswith("minerl") else config.game
    untaught = dataclasses.replace(config, game=stand_in, init_from="", teacher_weight=0, width=64)
    assert reinforcement.make_trainer(untaught, tmp_path).num_envs == config.num_envs


def test_alphastars_recipe_goes_from_imitation_to_a_league_of_three_races(ran):
    first, second = Path("runs/minicraft_imitate"), Path("runs/minicraft_races")
    assert ran("minicraft_imitate")["filtered_episodes"] > 0
    assert agent_files.load(first).settings.max_actions == 9
    # Batches of four episodes differ too much, so both networks are scored on the whole set.
    trained = agent_files.load(first).agent
    new = dataclasses.replace(trained, params=trained.network.init(jax.random.key(0)))
    loss, at_first = (prediction.of_agent(x, ["runs/minicraft_demos"]) for x in (trained, new))
    assert loss["loss"] < 0.7 * at_first["loss"]

    assert ran("minicraft_races")["players"] == 12 + 3
    for name in ("teacher_kl", "opening_kl", "pseudo_value_loss", "value_loss"):
        assert rows(second)[-1][name] > 0
    races = [agent_files.load(second / "players" / n).agent.race for n in ("12", "13", "14")]
    assert races == [0, 1, 2]
    before, after = (agent_files.load(f).agent for f in ("runs/minicraft_supervised", second))
    assert (before.race, after.race) == (-1, 0)
    assert dataclasses.replace(after.architecture, critic="shared") == before.architecture
    assert not all(jax.tree.leaves(jax.tree.map(np.array_equal, before.params, after.params)))


def test_minerls_recipe_has_all_heads_and_counts_frames(ran):
    assert len(ran("minerl_imitate")["accuracy"]) == 10
    assert ran("minerl_finetune")["steps"] > 4 * ran("minerl_finetune")["updates"]


def test_a_study_of_imitation_plots_the_items(ran):
    summary, folder = ran("diamond_study_ratios"), Path("runs/diamond_study_ratios")
    first, then = summary["variants"]
    assert (first, then) == ("diamond_imitate_narrow", "diamond_both_1")
    assert list(summary["estimates"][first]) == ["mean_return", "max_return", "diamond_rate"]
    assert "--critic_warmup_steps=1\n" in (folder / f"{then}-0" / "flags.cfg").read_text()
    assert (folder / "items.png").read_bytes().startswith(b"\x89PNG")
    report.run(report.Config(runs=[folder / f"{first}-0", folder / f"{then}-0"], workdir="both"))
    assert "reach each item" in Path("both/report.html").read_text()
