"""How a person sees a game and plays it."""
