"""Keeps MLflow in sync with a results folder. MLflow itself is imported only in a child process."""

from xbench.tracking.tracker import Tracker, sync

__all__ = ["Tracker", "sync"]
