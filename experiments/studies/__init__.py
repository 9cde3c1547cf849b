"""One way to run and cache many runs, and the benchmarks. Internal."""
