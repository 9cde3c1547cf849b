"""A run folder: one process at a time, and one run for life."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock

from agents import Agent
from experiments.cluster import hosts
from experiments.errors import RunError, UserError
from experiments.runs import agent_files, checkpoints, files, ownership
from experiments.runs.fingerprint import Fingerprint, differences
from experiments.runs.specs import GameSettings

FORMAT = 1
_OWN_FILES = (
    "metrics.jsonl",
    "summary.json",
    "checkpoints",
    "agent",
    "report.html",
    "clip.mp4",
    "game.json",
)
_A_SET, _A_LEAGUE = ("episodes", "demonstrations.json"), ("players", "population")
_OWN_FILES_OF = {"demonstrate": _A_SET, "play": _A_SET}
_OWN_FILES_OF |= dict.fromkeys(("self_play", "training.SelfPlay"), _A_LEAGUE)


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """Where a run is stored, and what the folder says about it.

    Attributes:
        script: The script or the trainer that owns the folder.
        flags: The text of `flags.cfg`. A run from Python has none.
        parts: What the run is made of, as far as no flag tells.
        settings: Of the game, for the stored agents.
        fingerprint: Of the content of a game that a file holds, of demonstrations or of a teacher.
        resume_anyway: Whether it goes on though its parts have changed.
    """

    path: Path
    script: str
    flags: str = ""
    parts: Fingerprint = dataclasses.field(default_factory=dict)
    settings: GameSettings = dataclasses.field(default_factory=GameSettings)
    fingerprint: str | None = None
    resume_anyway: bool = False

    @contextlib.contextmanager
    def opened(self) -> Iterator[Self]:
        """Locks the folder, and starts a run in it or checks that this one continues it.

        A failed write inside the block, such as on a full disk, becomes a `RunError`.
        """
        path = self.path
        if not hosts.agree([self.flags, str(self.fingerprint)]):
            raise UserError("The hosts have different flags or data. Only --process_id may differ.")
        try:
            with contextlib.ExitStack() as stack:
                with hosts.leader_first():
                    if hosts.leads():
                        check_owner(path, self.script)
                        path.mkdir(parents=True, exist_ok=True)
                        stack.enter_context(filelock.FileLock(path / ".lock", blocking=False))
                        self._begin()
                if not hosts.agree(is_run(path)):
                    raise UserError(f"Not all hosts can see {path}. --workdir must be shared.")
                yield self
        except filelock.Timeout:
            raise UserError(
                f"Another process is already running in {path}. Wait for it, or change --workdir."
            ) from None
        except OSError as error:
            raise RunError(
                f"Cannot write to {path}: {error}. If the disk is full, free some space; the same "
                "command goes on from the last whole checkpoint."
            ) from error

    def with_parts(self, parts: Fingerprint) -> Self:
        """Of a run that also has these. Raises `UserError` if the stored one had others."""
        stored = describe(self.path).get("parts", {}) if has_begun(self.path) else {}
        if clashes := differences(stored, parts):
            self.refuse("; ".join(clashes[:5]))
        return dataclasses.replace(self, parts=stored | self.parts | parts)

    def refuse(self, reason: str) -> None:
        """Unless the user has said to go on."""
        if not self.resume_anyway:
            flag = "--resume_anyway" if self.flags else "resume_anyway=True"
            raise UserError(
                f"{self.path} holds another experiment: {reason}. To start a new run, change the "
                f"workdir. To go on with the stored one regardless, add {flag}."
            )

    def describe(self, **more: str) -> None:
        """Writes what the run is. An extension does so only once it has something to save."""
        content = {"format": FORMAT, "script": self.script, "game": self.fingerprint}
        parts = self.parts | more
        files.write_json(self.path / "run.json", content | ({"parts": parts} if parts else {}))
        if self.flags:
            files.write(self.path / "flags.cfg", self.flags)

    def save_agent(self, name: str, agent: Agent, steps: int, more_flags: str = "") -> None:
        agent_files.save(self.path / name, agent, self.settings, steps, self.flags + more_flags)

    def summary(self) -> dict[str, Any]:
        """As the trainer last saved it."""
        return files.read_json(self.path / "summary.json")

    def _begin(self) -> None:
        if not has_begun(self.path):
            if any((self.path / "agent").glob("*.json")):
                raise UserError(
                    f"{self.path} has a trained agent but no checkpoint, so it cannot be resumed, "
                    "and starting again would overwrite the agent. To train it further, give "
                    f"--init_from={self.path} and a new --workdir. To start again, delete it."
                )
            return self.describe()
        if describe(self.path).get("game") != self.fingerprint:
            what = "other demonstrations" if "mitate" in self.script else "another game"
            self.refuse(f"it is a run on {'another teacher' if self.script == 'distil' else what}")
        self.with_parts(self.parts)
        return None


def default_workdir(game: str, method: str, seed: int) -> str:
    """Where a run goes without `--workdir`."""
    return "runs/" + re.sub(r"[^\w.-]", "_", f"{game}-{method}-{seed}")


def is_run(folder: Path) -> bool:
    """Whether a training script made this folder."""
    return (folder / "run.json").exists()


def has_begun(folder: Path) -> bool:
    """Whether a run has stored anything to go on from."""
    return is_run(folder) and bool(
        checkpoints.steps(folder / "checkpoints") or any(folder.glob("episodes/*.npz"))
    )


def describe(folder: Path) -> dict[str, Any]:
    """`run.json`, if this release can read the folder."""
    if not is_run(folder):
        raise UserError(f"{folder} is not a run folder: it has no run.json.")
    description = files.read_json(folder / "run.json")
    files.check_format(folder / "run.json", description, FORMAT)
    return description


def check_owner(folder: Path, script: str) -> None:
    """Refuses a folder in which a run of this script would overwrite other files."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--workdir must be a folder, but {folder} is a file.")
    if is_run(folder):
        if (owner := describe(folder).get("script")) != script:
            raise UserError(f"{folder} holds a run of {owner}, not {script}. Change --workdir.")
    elif taken := [
        n for n in (*_OWN_FILES, *_OWN_FILES_OF.get(script, ())) if (folder / n).exists()
    ]:
        raise UserError(
            f"{folder} is not a run folder, and a run would overwrite its {taken[0]}. "
            "Change --workdir."
        )


def result_names(folder: Path, script: str) -> tuple[str, str]:
    """Of the summary and the page of a script that does not train. A run's own are spared."""
    return (
        (f"{script}.json", f"{script}.html") if is_run(folder) else ("summary.json", "report.html")
    )


def check_results(workdir: str, script: str, *more: str) -> None:
    """Refuses, before any work, a folder in which the summary or `more` files are another's."""
    if workdir:
        folder = Path(workdir).expanduser()
        ownership.check(folder, script, result_names(folder, script)[0], *more)


def write_summary(workdir: str, summary: dict[str, Any], script: str) -> None:
    """Without a `workdir`, it writes nothing."""
    if workdir:
        folder = Path(workdir).expanduser()
        ownership.write(folder, script, {result_names(folder, script)[0]: files.as_json(summary)})
