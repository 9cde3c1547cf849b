"""Slime Volleyball in JAX, and David Ha's original as its judge."""
