"""Scores agents."""
