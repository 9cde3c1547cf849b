"""AlphaStar's network, for a game in the form of commands or of orders.

Vinyals et al., "Grandmaster level in StarCraft II using multi-agent reinforcement learning".
Except in the core, the first axis M runs over all the steps of all the players.
"""
