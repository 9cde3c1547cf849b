"""MiniStar: a simulator of small StarCraft II battles, in pure JAX."""
