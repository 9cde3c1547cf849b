"""One way to run and cache many runs. Internal."""
