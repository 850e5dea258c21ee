"""Arranges the figures into tables, charts and sentences."""
