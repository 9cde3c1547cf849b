"""What gymnax and JaxMARL have in common: their spaces, states, observations and figures."""

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from games.contract import GameError

NO_WRAPPERS = (
    "A wrapper's steps hide each episode's last observation. Return the environment without it; "
    "observations are flattened and episodes logged anyway."
)


def as_gymnasium(space: Any) -> spaces.Space:
    """One of their action spaces."""
    if hasattr(space, "num_categories"):
        return spaces.MultiDiscrete(np.asarray(space.num_categories))
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    if hasattr(space, "low"):
        low, high = (np.broadcast_to(np.float32(x), space.shape) for x in (space.low, space.high))
        return spaces.Box(low, high)
    if isinstance(parts := getattr(space, "spaces", None), Mapping):
        return spaces.Dict({name: as_gymnasium(part) for name, part in parts.items()})
    if isinstance(parts, tuple | list):
        return spaces.Tuple([*map(as_gymnasium, parts)])
    raise GameError(f"Actions must be discrete or continuous, not a {type(space).__name__}.")


def floats(observation: Any) -> Any:
    """An array or a dict of them. Any other pytree becomes a dict."""
    if isinstance(observation, dict):
        return {str(name): floats(part) for name, part in observation.items()}
    if len(parts := jax.tree.leaves(observation)) > 1:
        return floats(dict(enumerate(parts)))
    return jnp.atleast_1d(jnp.float32(parts[0]))


def shaped_as(tree: Any, like: Any) -> Any:
    """A reset gives Python's numbers, and other types than a step. A loop needs the same ones."""
    return jax.tree.map(lambda x, to: jnp.asarray(x, to.dtype).reshape(to.shape), tree, like)


@contextlib.contextmanager
def tracing(library: str) -> Iterator[None]:
    """Turns a failure of the environment's own code into one line."""
    try:
        yield
    except GameError:
        raise
    except (TypeError, ValueError, AttributeError, LookupError, NotImplementedError) as error:
        raise GameError(f"{library} cannot trace it: {error!r}".splitlines()[0][:300]) from error


def picture(draw: Callable[[], Any]) -> np.ndarray | None:
    """Of the image or the Matplotlib figure that a renderer returns. One that fails gives None."""
    from matplotlib import pyplot

    before = pyplot.get_fignums()
    try:
        with contextlib.redirect_stdout(io.StringIO()), pyplot.ioff():
            drawn = draw()
        if hasattr(drawn, "savefig"):
            drawn.savefig(file := io.BytesIO(), format="png", dpi=64)
            drawn = 255 * pyplot.imread(io.BytesIO(file.getvalue()))
        return np.asarray(drawn, np.uint8)[:, :, :3]
    except (AttributeError, ImportError, IndexError, NotImplementedError, TypeError, ValueError):
        return None
    finally:
        for number in {*pyplot.get_fignums()} - {*before}:
            pyplot.close(number)
