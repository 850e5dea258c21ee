"""Asking for memory ahead of its use, so that many cache misses overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """In a kernel, `prefetch(array, at)` starts to load the cache line of a flat array's entry. Any `at` is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, of_data = word(0), word(3), word(1)
        builder.call(function, [builder.bitcast(entry, cgutils.voidptr_t), for_reading, keep_close, of_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
