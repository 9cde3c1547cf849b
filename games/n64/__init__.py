"""The Nintendo 64, on the `parallel_n64` core of stable-retro's wheel; see docs/n64.md."""
