"""Moved to `simd`."""

from xbench_plugins.kernels.simd import prefetch as prefetch
