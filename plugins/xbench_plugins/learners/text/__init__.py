"""Learners that read texts: those of the rows, and those of the labels."""
