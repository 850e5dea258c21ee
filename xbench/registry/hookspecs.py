"""The hooks that a plugin implements.

A plugin is a module in the entry point group `xbench`, whose functions are marked with `@xbench.hookimpl`. Each hook
takes no arguments, is called once in a process, and returns a dict by name. A value may be a `"module:Name"` string,
which is imported on first use and so keeps start-up quick. A name that is already taken stays with its first owner.
`xbench list plugins` shows such clashes, and any error that a hook raises.
"""

from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("xbench")
hookimpl = pluggy.HookimplMarker("xbench")


@hookspec
def xbench_learners() -> dict[str, Any]:  # type: ignore[empty-body]
    """Offer learners, which users choose with `-l NAME` or `-l NAME:param=value`.

    Returns:
        Subclasses of `Learner`, or `"module:Class"` strings, by name.
    """


@hookspec
def xbench_metrics() -> dict[str, Any]:  # type: ignore[empty-body]
    """Offer metrics, which users choose with `--metrics NAME@K`.

    Returns:
        Subclasses or instances of `Metric`, or `"module:Name"` strings, by the name before the `@`.
    """


@hookspec
def xbench_datasets() -> dict[str, Any]:  # type: ignore[empty-body]
    """Offer data sets that generate or fetch themselves, which users choose with `-d NAME` or `-d NAME:param=value`.

    Returns:
        Subclasses of `DatasetSource`, or `"module:Class"` strings, by name.
    """


@hookspec
def xbench_formats() -> dict[str, Any]:  # type: ignore[empty-body]
    """Offer file formats. Each is asked whether it detects a user's path, and `--format NAME` picks one.

    Returns:
        Subclasses or instances of `Format`, or `"module:Name"` strings, by name.
    """


@hookspec
def xbench_suites() -> dict[str, Any]:  # type: ignore[empty-body]
    """Offer suites, which users run with `--suite NAME` for the newest version, or `--suite NAME@VERSION`.

    Returns:
        Instances of `Suite`, or `"module:NAME"` strings, by `"NAME@VERSION"`.
    """
