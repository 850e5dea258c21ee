"""Numba pieces that several learners and formats share."""
