import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import xbench
from xbench_plugins.kernels import jit
from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.kernels.randomness import new_stream, next_below
from xbench_plugins.kernels.sparse_topk import top_products


@pytest.mark.parametrize(("k", "threads"), [(1, 1), (7, 2), (60, 3)])
def test_top_products_agree_with_scipy_ties_too(k, threads):
    random = np.random.default_rng(k)
    left, right = (sparse.csr_array(random.poisson(0.15, shape)) for shape in ((300, 20), (20, 50)))
    found, expected = (
        top_products(to_kernel(left), to_kernel(right), k, threads),
        xbench.Ranking.from_scores(left @ right, k),
    )

    assert (found.labels == expected.labels).all()
    assert (found.scores == expected.scores).all()


def test_streams_are_uniform_and_apart():
    draws = [[next_below(stream, 4) for _ in range(2000)] for stream in (new_stream(0, 0), new_stream(0, 1))]
    assert np.histogram2d(*draws, bins=4)[0] == pytest.approx(np.full((4, 4), 125), abs=45)


def test_a_cached_kernel_notices_a_change_in_another_file(tmp_path):
    package = tmp_path / "xbench_plugins"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "jit.py").write_text(Path(jit.__file__).read_text().replace("parents[2]", "parents[1]"))
    head = "from xbench_plugins.jit import kernel\n"
    (package / "outer.py").write_text(head + "from xbench_plugins.inner import g\n@kernel\ndef f():\n    return g()\n")
    answers = []
    for number in (1, 22):
        (package / "inner.py").write_text(head + f"@kernel\ndef g():\n    return {number}\n")
        command = [sys.executable, "-c", "from xbench_plugins.outer import f; print(f())"]
        environment = os.environ | {"XBENCH_CACHE": str(tmp_path / "cache")}
        answers.append(int(subprocess.check_output(command, cwd=tmp_path, env=environment)))

    assert answers == [1, 22]
    assert os.environ.get("NUMBA_BOUNDSCHECK") or list((tmp_path / "cache").rglob("outer.f*.nbi"))
