"""What a learner minimises, with a file for each algorithm."""
