"""Helper processes that must not outlive their parent. Start one with `stdin=PIPE, start_new_session=True`."""

import contextlib
import os
import signal
import subprocess
import threading


def end_with_parent() -> None:
    """In the helper: end it and its children once its input closes, as it does however the parent is killed."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        if hasattr(os, "killpg"):
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """In the parent: end the helper and its children now."""
    if process.returncode is None:
        with contextlib.suppress(OSError, AttributeError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
