"""The policy of a continuous head: independent normal distributions over the last axis."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from losses.inputs import booleans, floats


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Normal:
    """Stands in place of a head's logits, in `log_prob`, `entropy`, `kl` and the losses.

    An action is then `[..., D]` floats, and `legal` marks those of the D numbers that count.
    Indexing applies to both arrays.

    Attributes:
        loc: `[..., D]`, the means.
        log_scale: `[..., D]`, the logarithms of the standard deviations.
    """

    loc: jax.Array
    log_scale: jax.Array

    def __getitem__(self, index: Any) -> "Normal":
        return Normal(self.loc[index], self.log_scale[index])

    @property
    def distribution(self) -> Any:
        """The same as a `distrax.Normal`."""
        import distrax

        loc, log_scale = floats(loc=self.loc, log_scale=self.log_scale)
        return distrax.Normal(loc, jnp.exp(log_scale))


def total(terms: jax.Array, legal: ArrayLike | None) -> jax.Array:
    """The sum of a term for each of the numbers that count."""
    return jnp.where(booleans("legal", legal, terms.shape, absent=True), terms, 0).sum(axis=-1)
