"""A page in which a person plays. Internal."""
