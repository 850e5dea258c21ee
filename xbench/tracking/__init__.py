"""MLflow as a mirror of the results folder. MLflow itself is only ever imported in a process of its own."""

from xbench.tracking.sync import Mirror, sync

__all__ = ["Mirror", "sync"]
