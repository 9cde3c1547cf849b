"""Phantom tic-tac-toe, and its exact judge."""
