"""Tracing makes many small objects, and each full collection walks all of JAX."""

import gc

gc.set_threshold(100_000, 20, 100)
