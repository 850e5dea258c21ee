"""The compiled building blocks of the built-in learners. The names in `__all__` are public: see docs/kernels.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xbench_plugins.kernels.arrays import Csr, to_kernel
    from xbench_plugins.kernels.dense_topk import index_vectors, top_inner_products
    from xbench_plugins.kernels.jit import kernel
    from xbench_plugins.kernels.randomness import new_stream, next_below, next_uniform
    from xbench_plugins.kernels.sparse_topk import top_products
    from xbench_plugins.kernels.threads import map_ranges
    from xbench_plugins.kernels.topk import offer, rank_rows, sort_best_first

__all__ = [
    "Csr",
    "index_vectors",
    "kernel",
    "map_ranges",
    "new_stream",
    "next_below",
    "next_uniform",
    "offer",
    "rank_rows",
    "sort_best_first",
    "to_kernel",
    "top_inner_products",
    "top_products",
]

_MODULES = ("arrays", "threads", "jit", "randomness", "topk", "sparse_topk", "dense_topk")


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that code which needs only `arrays` does not wait for numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
