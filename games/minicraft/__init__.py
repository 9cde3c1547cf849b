"""minicraft: a small real-time strategy game in pure JAX, on MiniStar's combat."""
