"""How the runner reads the memory of a learner that has several processes."""

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from xbench.runner.process.handle import MemoryGauge

FORKS = "import os, sys; held = b'x' * 10**8; os.fork() and print(flush=True); sys.stdin.read()"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says which pages are shared")
def test_pages_that_a_fork_shares_count_once():
    with subprocess.Popen([sys.executable, "-c", FORKS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        parent = psutil.Process(child.pid)
        assert 1e8 < MemoryGauge(None).read([parent, *parent.children()]) < 1.5e8


def test_shared_pages_are_sought_again_only_after_a_while_or_before_the_limit_is_passed(monkeypatch):
    memory, clock, walks = SimpleNamespace(rss=100, pss=60), [0], []
    monkeypatch.setattr("xbench.runner.process.handle.time", SimpleNamespace(monotonic=lambda: clock[0]))

    def walk():
        walks.append(clock[0])
        clock[0] += 1
        return memory

    gauge, processes = MemoryGauge(200), [SimpleNamespace(memory_info=lambda: memory, memory_full_info=walk)] * 2
    assert gauge.read(processes) == 120
    memory.rss, memory.pss = 110, 70
    assert (gauge.read(processes), len(walks)) == (140, 2)
    memory.rss = 500  # all of it shared with other programs
    assert (gauge.read(processes), len(walks)) == (140, 4)
    memory.pss, clock[0] = 90, 1000  # the forks have written to their pages
    assert (gauge.read(processes), len(walks)) == (180, 6)
