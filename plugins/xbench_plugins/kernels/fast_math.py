"""exp and log in plain float32 arithmetic. A loop that calls the C library's cannot use SIMD; one with these can."""

import numpy as np

from xbench_plugins.kernels.jit import inline_kernel

_F = np.float32


@inline_kernel
def exp_minus(x: np.float32) -> np.float32:
    """e^−x for x ≥ 0. It stops falling at x = 40, short of the subnormal numbers, whose products are slow."""
    x = min(x, _F(40))
    halvings = np.int32(x * _F(1.442695) + _F(0.5))
    r = _F(halvings) * _F(0.6931472) - x
    series = _F(1 / 6) + r * (_F(1 / 24) + r * (_F(1 / 120) + r * _F(1 / 720)))
    return (_F(1) + r * (_F(1) + r * (_F(1 / 2) + r * series))) * np.int32((127 - halvings) << 23).view(np.float32)


@inline_kernel
def log_one_plus(x: np.float32) -> np.float32:
    """ln(1 + x) for x from 0 to 1, as the series of 2·artanh(x / (2 + x))."""
    s = x / (_F(2) + x)
    t = s * s
    return s * (_F(2) + t * (_F(2 / 3) + t * (_F(2 / 5) + t * (_F(2 / 7) + t * (_F(2 / 9) + t * _F(2 / 11))))))
