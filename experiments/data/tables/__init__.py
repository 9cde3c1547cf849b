"""Reads users' tables of payoffs and results. No file can make code run. Internal."""
