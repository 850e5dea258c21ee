"""Identifies a learner's code, and carries it to the process that runs it."""
