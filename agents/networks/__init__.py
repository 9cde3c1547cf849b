"""Torsos, cores, heads, and the networks that are made of them."""
