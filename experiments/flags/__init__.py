"""From flags and flagfiles to parts. No trainer sees a `Config`. Internal."""
