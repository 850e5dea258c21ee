"""Identifies a learner's code, and sends it to the process that runs it."""
