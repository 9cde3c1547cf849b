"""Catch, a tiny game in JAX."""
