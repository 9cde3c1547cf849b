"""Moves a second of real runs that do the work of `fused_ppo`."""

from experiments import reinforce, self_play
from experiments.benchmarks import fused_ppo, training_speed
from experiments.flags import parsing

_LEARNER = (
    *("--algorithm=ppo", "--torso=mlp", "--critic=shared", f"--width={fused_ppo.WIDTH}"),
    *(f"--num_envs={fused_ppo.GAMES}", f"--unroll_length={fused_ppo.MOVES}"),
    *(f"--epochs={fused_ppo.EPOCHS}", f"--minibatches={fused_ppo.MINIBATCHES}"),
)
LEARNERS = {"self_play": 1, "alphastar": 4}
"""Each method draws a frozen opponent for each of its learners."""
_LEAGUE = ("--period=1e7", "--evaluation_share=0", "--measurements=0")


def in_league(game: str, method: str, iterations: int, seed: int) -> float:
    """Of `self_play.py`."""
    flags = [*_LEARNER, *_LEAGUE, f"--game={game}", f"--method={method}", f"--seed={seed}"]
    length = min(self_play.Config.round_iterations, iterations)
    flags += [f"--pairings={LEARNERS[method]}", f"--round_iterations={length}"]
    config = parsing.parse(self_play.Config, flags)
    batch = fused_ppo.GAMES * fused_ppo.MOVES * length
    return training_speed.of_run(self_play.run, config, batch, iterations // length)


def alone(game: str, iterations: int, seed: int) -> float:
    """Of `reinforce.py`, on pgx's game of this id."""
    flags = [*_LEARNER, f"--game=pgx:make(env_id={game!r})", f"--seed={seed}"]
    return training_speed.ours(parsing.parse(reinforce.Config, flags), iterations)
