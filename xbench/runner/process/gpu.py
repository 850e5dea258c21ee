"""A GPU's name and peak memory, as NVIDIA's driver reports them, so that any framework or program is measured."""

import os
import subprocess
import threading
from typing import Any

_POLL_SECONDS = 1.0


def read_gpu(number: int) -> tuple[str, int] | None:
    """The name of `cuda:NUMBER` and the bytes in use on it, or None if `nvidia-smi` does not know it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        device = number if visible is None else visible.split(",")[number].strip()
        command = ["nvidia-smi", f"--id={device}", "--query-gpu=name,memory.used", "--format=csv,noheader,nounits"]
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=20)
        name, mebibytes = answer.stdout.decode().rsplit(",", 1)
        return name.strip(), int(mebibytes) * 2**20
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None


class GpuMonitor:
    """Samples how far a GPU's memory rises above what was in use at the start. Without a GPU it does nothing."""

    def __init__(self, number: int | None) -> None:
        self._number = number
        self._first = None if number is None else read_gpu(number)
        self._peak = 0
        self._closing = threading.Event()
        if self._first:
            threading.Thread(target=self._poll, daemon=True).start()

    def costs(self) -> dict[str, Any]:
        """The fields of a `Result`, for the time until now."""
        if not self._first:
            return {}
        self._sample()
        name, at_start = self._first
        return {"gpu_name": name, "gpu_memory_bytes": max(0, self._peak - at_start)}

    def close(self) -> None:
        self._closing.set()

    def _poll(self) -> None:
        while not self._closing.wait(_POLL_SECONDS):
            self._sample()

    def _sample(self) -> None:
        assert self._number is not None
        reading = read_gpu(self._number)
        if reading:
            self._peak = max(self._peak, reading[1])
