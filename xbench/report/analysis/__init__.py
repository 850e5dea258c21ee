"""Computes the figures of a report: selection, rescoring, intervals and tests."""
