"""Reaches what lies outside Scrimmage: optional libraries, factories, text files, programs."""
