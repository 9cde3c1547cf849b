"""What each trainer leaves in a run folder, and how a run goes on from there."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from experiments.cluster import hosts
from experiments.errors import RunError, UserError
from experiments.runs import agent_files, checkpoints, files, league_files
from experiments.runs.folder import RunFolder
from experiments.runs.specs import named
from experiments.training import identity
from experiments.training.exact_oracle import ExactOracle
from experiments.training.seeds import Seeds
from experiments.training.self_play import SelfPlay


@dataclasses.dataclass(eq=False)
class Outputs:
    """The checkpoints and the agent. On many hosts all call these, and only the first writes."""

    trainer: Any
    folder: RunFolder
    cached_players: int

    def resume(self, state: Any) -> tuple[Any, dict[str, Any]]:
        """The last whole checkpoint and its notes, unless there is none or `state` is ahead."""
        path, trainer, steps = self.folder.path, self.trainer, self.trainer.steps(state)
        is_known = not steps or identity.key_name(steps) in self.folder.with_parts({}).parts
        self.folder = self.folder.with_parts(identity.of_data(trainer) | self._origin(state))
        with hosts.leader_first():  # which may set a damaged checkpoint aside
            found = checkpoints.restore(path / "checkpoints", self._durable(state), trainer.growing)
        notes: dict[str, Any] = {}
        if found and found[1]["steps"] >= steps:
            if not is_known:
                self.folder.refuse(f"it never had the given state of step {steps:,}")
            stored, notes = found
            state = self._restored(stored)
            print(f"Resuming {path} from step {notes['steps']:,}.", file=sys.stderr)
        if not hosts.agree(trainer.steps(state)):
            raise UserError(f"The hosts see different runs in {path}. They must share it.")
        return self.offload(state), notes

    def offload(self, state: Any) -> Any:
        """The state, without what is better kept on the disk than in memory."""
        return state

    def save(self, state: Any, notes: dict[str, Any], summary: dict[str, Any]) -> None:
        """The checkpoint comes first, because all the rest can be made from it again."""
        durable, steps = hosts.gather(self._durable(state)), notes["steps"]
        params = (x for name, x in named(durable, ".").items() if ".params" in name)
        if not all(np.isfinite(x).all() for x in params):
            raise RunError(f"The parameters became NaN or infinite by step {steps:,}.")
        if hosts.leads():
            self.folder.describe(**self._origin(state))
            if steps not in checkpoints.steps(path := self.folder.path / "checkpoints"):
                checkpoints.save(path, steps, durable, notes)
            self._write(state, steps)
            files.write_json(self.folder.path / "summary.json", summary)

    def _origin(self, state: Any) -> dict[str, str]:
        """A script's flags say where its state comes from."""
        return {} if self.folder.flags else identity.of_state(self.trainer, state)

    def _durable(self, state: Any) -> Any:
        return state._replace(**dict.fromkeys(self.trainer.transient))

    def _restored(self, stored: Any) -> Any:
        return stored

    def _write(self, state: Any, steps: int) -> None:
        self.folder.save_agent("agent", self.trainer.agent(state), steps)


class _SeedOutputs(Outputs):
    def _write(self, state: Any, steps: int) -> None:
        super()._write(state, steps)
        for seed, agent in zip(self.trainer.seeds, self.trainer.agents(state), strict=True):
            self.folder.save_agent(
                f"agent/seed_{seed}", agent, steps, f"--seed={seed}\n--seeds=1\n"
            )


class _LeagueOutputs(Outputs):
    """`players/N` holds frozen player N. It is written before any checkpoint that names it."""

    _stored = 0

    def offload(self, state: Any) -> Any:
        first = self.trainer.learners
        if self._stored == len(state.frozen):
            return state
        if hosts.leads():
            own = np.flatnonzero(~state.league.fixed)
            for player in own[own >= first + self._stored].tolist():
                self.folder.save_agent(
                    f"players/{player}", self.trainer.player(state, player), state.steps
                )
        hosts.wait()
        return self._restored(state)

    def _restored(self, stored: Any) -> Any:
        players = np.flatnonzero(stored.league.frozen).tolist()
        self._stored = len(players)
        frozen = tuple(functools.partial(self._read, n) for n in players)
        return stored._replace(frozen=frozen)

    @functools.cached_property
    def _read(self) -> Callable[[int], Any]:
        like = jax.eval_shape(self.trainer.network.init, jax.random.key(0))
        players = self.folder.path.absolute() / "players"
        return functools.lru_cache(self.cached_players)(
            lambda player: agent_files.read_params(players / str(player) / agent_files.PARAMS, like)
        )

    def _write(self, state: Any, steps: int) -> None:
        super()._write(state, steps)
        self.folder.save_agent(agent_files.POPULATION, self.trainer.population(state), steps)
        stored = league_files.SampledLeague(
            payoffs=state.league.table.payoffs(),
            **state.league.players._asdict(),
            opponents=state.league.opponents,
            mixture=self.trainer.mixture(state),
            games=state.league.table.counts().sum(axis=0),
            orders=state.lineage.orders,
        )
        league_files.save(self.folder.path, stored)


class _MatrixOutputs(Outputs):
    def _write(self, state: Any, steps: int) -> None:
        oracle, (rows, columns) = self.trainer, self.trainer.labels
        both = (*(f"row {label}" for label in rows), *(f"column {label}" for label in columns))
        stored = league_files.StoredLeague(
            payoffs=state.league.table.payoffs(),
            **state.league.players._asdict(),
            opponents=state.league.opponents,
            mixture=state.mixture,
            policies=oracle.distinct(state.policies),
            history=state.history[1:],
            labels=rows if oracle.symmetric else both,
        )
        league_files.save(self.folder.path, stored)
        mixed = oracle.strategies(state, state.mixture)
        final = oracle.strategies(state, oracle.champions(state))
        content: dict[str, Any] = {"format": 1, "iterations": steps}
        for seat, name in enumerate(("row", "column")):
            content[name] = {"labels": oracle.labels[seat], "nash_mixture": mixed[seat].tolist()}
            content[name]["final_policy"] = final[seat].tolist()
        files.write_json(self.folder.path / "agent" / league_files.STRATEGY, content)


def outputs_of(trainer: Any, folder: RunFolder, cached_players: int) -> Outputs:
    kinds = {Seeds: _SeedOutputs, SelfPlay: _LeagueOutputs, ExactOracle: _MatrixOutputs}
    kind = next((kinds[each] for each in kinds if isinstance(trainer, each)), Outputs)
    return kind(trainer, folder, cached_players)
