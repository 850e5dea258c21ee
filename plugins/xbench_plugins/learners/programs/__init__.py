"""Learners that are other programs, run on files."""
