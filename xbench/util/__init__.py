"""Helpers that know nothing about classification."""
