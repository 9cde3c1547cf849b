"""Small games listed in full, for exact values and best responses."""
