"""Learners that score a label by the product of two short dense vectors."""
