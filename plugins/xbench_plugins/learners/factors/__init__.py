"""Learners that score a label by the inner product of two low-dimensional vectors."""
