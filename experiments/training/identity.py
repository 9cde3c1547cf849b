"""What makes a trainer and its first state one experiment, as a run folder records it."""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.networks.architecture import OWN_NETWORK
from experiments.data.demonstrations import store
from experiments.errors import UserError
from experiments.runs import fingerprint
from experiments.runs.fingerprint import Fingerprint
from experiments.runs.folder import RunFolder
from experiments.runs.specs import GameSettings
from experiments.training.imitate import Imitate
from games import JaxGame, registry
from games.outside import factories


def folder_of(trainer: Any, workdir: str | Path, resume_anyway: bool) -> RunFolder:
    """The folder of a run from Python, whose parts take the place of flags."""
    parts = {field.name: getattr(trainer, field.name) for field in dataclasses.fields(trainer)}
    if isinstance(trainer, Imitate):
        data = parts.pop("demonstrations")
        settings, chosen = data.description.settings, data.fingerprint
    else:
        settings, chosen = GameSettings.of(registry.settings_of(trainer.game)), None
        parts |= _of_game(trainer.game, settings)
    parts["architecture"], players = trainer.network.architecture, parts.pop("fixed_players", ())
    parts["network"] = trainer.network if parts["architecture"] == OWN_NETWORK else None
    parts |= {"trainer": type(trainer), "fixed_players": len(players), "fixed": (*players,)}
    parts.pop("stop_at", None)
    script, path = f"training.{type(trainer).__name__}", Path(workdir).expanduser()
    return RunFolder(path, script, "", fingerprint.of(parts), settings, chosen, resume_anyway)


def of_data(trainer: Any) -> Fingerprint:
    """What no flag and no name tells: what is in the demonstrations, or in a user's JAX game."""
    if isinstance(trainer, Imitate):
        data = trainer.demonstrations
        paths = dict.fromkeys(place.path for place in (*data.training, *data.held_out))
        return {"the demonstrations' content": store.digest(paths)}
    game = getattr(trainer, "game", None)
    is_own = isinstance(game, JaxGame) and registry.is_factory(registry.name_of(game))
    return fingerprint.of({"the game": game}) if is_own else {}


def key_name(steps: int) -> str:
    return f"the key at step {steps}" if steps else "the key"


def of_state(trainer: Any, state: Any) -> Fingerprint:
    """Its key and, before any step, its parameters. Another processor may round those otherwise."""
    key = state.seed if hasattr(state, "seed") else state.key
    found = fingerprint.of({key_name(trainer.steps(state)): key})
    if not trainer.steps(state):
        total = sum(np.sum(x, dtype=float) for x in jax.tree.leaves(trainer.agent(state).params))
        found[f"the first network{fingerprint.release()}"] = fingerprint.digest(f"{total:.4g}")
    return found


def _of_game(game: Any, settings: GameSettings) -> dict[str, Any]:
    if not (options := registry.settings_of(game)):
        return {"game": game}
    local = {name for name, field in registry.OPTIONS.items() if field.metadata["local"]}
    parts = {name: getattr(settings, name, x) for name, x in options.items() if name not in local}
    if registry.is_factory(name := settings.game):
        return parts | {"factory": factories.named(name, UserError)}
    return parts | {"game's file": registry.find(name).contents(name)}
