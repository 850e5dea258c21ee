"""Binary search for kernels. `np.searchsorted` is slow to compile."""

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.jit import inline_kernel


@inline_kernel
def locate(ordered: Ids, value: int) -> int:
    """The place of a value among ascending ids, or -1."""
    low, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        low += half * (ordered[low + half] <= value)
        size -= half
    return low if size and ordered[low] == value else -1
