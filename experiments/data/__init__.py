"""Demonstrations and tables of results."""
