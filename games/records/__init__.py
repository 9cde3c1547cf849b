"""People's games, from the files in which they are recorded to demonstrations."""
