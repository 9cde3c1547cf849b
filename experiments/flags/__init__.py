"""Flags, flagfiles and the command line that all scripts share. Internal."""
