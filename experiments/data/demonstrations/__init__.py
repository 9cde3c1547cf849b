"""Sets of demonstrations: their format, their sources, and reading them as batches."""
