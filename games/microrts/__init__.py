"""MicroRTS: Ontañón's Java engine and the bots of its competitions, run in this process."""
