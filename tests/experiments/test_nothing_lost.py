"""Scripts check first, save first, spare the files of others, and run nothing that is stored."""

import json
import os
import signal
import stat

import jax
import optax
import pytest

import agents
import games
from experiments import brute, evaluate, export, rate, reinforce, report, self_play, training
from experiments.flags import parsing
from experiments.runs import checkpoints

CATCH = games.make("catch")
NIM = "--game=tests.turn_games:Nim"
ALIVE = []


def mortal():
    """A player that can make a first move, and dies in a match unless it is kept `ALIVE`."""

    def choose(observation, legal, key):
        if len(legal["action"]) > 1 and not ALIVE:
            raise OSError("out of luck")
        return legal["action"].argmax(axis=1)

    return choose


@pytest.mark.parametrize(
    ("script", "flags", "name"),
    [
        (evaluate, ["--agent=random", "--game=catch"], "summary.json"),
        (evaluate, ["--agents=random,scripted", "--game=ministar"], "tournament.html"),
        (reinforce, ["--sweep=width=4,8"], "report.html"),
        (reinforce, ["--sweep=width=4,8"], "summary.json"),
        (brute, [], "summary.json"),
        (export, ["--agent=leduc_poker", "--noonnx"], "exported_agent.py"),
        (report, ["tests/experiments/released/14b2056/catch"], "report.html"),
    ],
)
def test_no_script_overwrites_a_file_of_someone_elses(script, flags, name, tmp_path, fails):
    (tmp_path / name).write_text("mine")
    assert f"overwrite {tmp_path / name}" in fails(script, *flags, f"--workdir={tmp_path}")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_script_replaces_its_own_files_until_they_are_edited(tmp_path, fails):
    (tmp_path / "games.csv").write_text("winner,loser\nA,B\nB,C\n")
    flags = [f"--results={tmp_path / 'games.csv'}", f"--workdir={tmp_path}"]
    rate.main(flags)
    (tmp_path / ".written.json").unlink()  # as an earlier release left it
    for _ in range(2):
        rate.main(flags)
    assert "summary.json" in refused(evaluate, "--agent=random", "--game=catch", flags[1])
    (tmp_path / "ratings.csv").write_text("edited")
    assert "ratings.csv" in refused(rate, *flags)


def refused(script, *flags):
    with pytest.raises(ValueError, match="would overwrite") as error:
        script.run(parsing.parse(script.Config, flags))
    return str(error.value)


@pytest.mark.long
def test_a_video_replaces_only_a_video_of_ours(tmp_path):
    flags = ["--agent=random", "--game=catch", "--episodes=1", f"--video={tmp_path / 'a.mp4'}"]
    for _ in range(2):
        evaluate.main(flags)
    (tmp_path / "a.mp4").write_text("a holiday")
    assert "a.mp4" in refused(evaluate, *flags)


@pytest.mark.parametrize("flag", ["--opponents", "--fixed_players"])
def test_an_opponent_that_cannot_start_is_found_before_training(flag, tmp_path, fails):
    flags = ["--game=open_spiel/go(board_size=5)", "--method=self_play", "--evaluation_share=0"]
    message = fails(self_play, *flags, f"{flag}=gtp:gnugoo", f"--workdir={tmp_path / 'run'}")
    assert "Cannot start 'gnugoo'" in message
    assert not (tmp_path / "run").exists()


def test_a_tournament_names_the_pair_that_failed_and_resumes_after_the_others(
    tmp_path, fails, monkeypatch
):
    names = f"random,tests.own_parts:first_legal,{__name__}:mortal"
    flags = [NIM, f"--agents={names}", "--episodes=8", f"--workdir={tmp_path}"]
    assert f"random against {__name__}:mortal: A player crashed" in fails(evaluate, *flags)
    monkeypatch.setattr(f"{__name__}.ALIVE", [True])
    played, match = [], evaluate.matches.Engine.match
    monkeypatch.setattr(
        evaluate.matches.Engine, "match", lambda *given: played.append(1) or match(*given)
    )
    resumed = evaluate.run(config := parsing.parse(evaluate.Config, flags))
    assert len(played) == 2
    assert evaluate.run(config) == resumed
    assert len(played) == 5


@pytest.mark.long
def test_a_failed_measurement_saves_a_run_with_replay(tmp_path):
    trainer = training.Reinforce(
        CATCH,
        network=agents.make_network(CATCH.spec, agents.Architecture(width=4)),
        objective=agents.Impala(),
        optimiser=optax.sgd(0.1),
        replay_ratio=1,
    )
    with pytest.raises(ZeroDivisionError):
        training.run(
            *(trainer, trainer.init(jax.random.key(0)), 4000),
            workdir=tmp_path,
            measure=lambda _: 1 / 0,
            measurements=2,
        )
    assert checkpoints.steps(tmp_path / "checkpoints")[-1] >= 2000


@pytest.mark.parametrize(
    "flag",
    [
        "--opponents=random,gtp:touch done",
        "--fixed_players=uci:touch done",
        "--game=evil:game",
        "--method=evil:scheme(size=1)",
        "--sweep=algorithm=evil:loss",
        "--microrts_path=jars",
    ],
)
def test_stored_flags_run_nothing_until_the_user_names_it(flag, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "script": "self_play"}))
    (tmp_path / "flags.cfg").write_text("--opponents=scripted:rush\n--flagfile=more/inner.cfg\n")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/inner.cfg").write_text(flag)
    stored = f"--flagfile={tmp_path / 'flags.cfg'}"
    with pytest.raises(ValueError, match="If you trust them") as error:
        parsing.parse(self_play.Config, [stored])
    assert flag in str(error.value)
    assert "scripted" not in str(error.value)
    assert parsing.parse(self_play.Config, [stored, flag])


@pytest.mark.long
def test_a_run_saves_where_files_and_signals_are_those_of_windows(tmp_path, monkeypatch):
    import fcntl

    def fsync(descriptor):
        is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        if is_read_only or stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(9, "Bad file descriptor")

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.delattr(signal, "SIGALRM")
    network = agents.make_network(CATCH.spec, agents.Architecture(width=4))
    own = training.Reinforce(CATCH, network=network, objective=agents.PPO(), optimiser=optax.sgd(1))
    stop = [lambda _: signal.raise_signal(signal.SIGINT)]
    with pytest.raises(KeyboardInterrupt, match="Saved"):
        training.run(own, own.init(jax.random.key(0)), 10**5, workdir=tmp_path, callbacks=stop)
