"""The hooks that a plugin implements. Each maps names to classes, or to "module:Name" strings imported on first use."""

from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("xbench")
hookimpl = pluggy.HookimplMarker("xbench")


@hookspec
def xbench_learners() -> dict[str, Any]:  # type: ignore[empty-body]
    """Subclasses of `Learner`, by name."""


@hookspec
def xbench_metrics() -> dict[str, Any]:  # type: ignore[empty-body]
    """Subclasses or instances of `Metric`, by name."""


@hookspec
def xbench_datasets() -> dict[str, Any]:  # type: ignore[empty-body]
    """Subclasses of `DatasetSource`, by name."""


@hookspec
def xbench_formats() -> dict[str, Any]:  # type: ignore[empty-body]
    """Subclasses or instances of `Format`, by name."""
