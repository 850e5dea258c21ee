"""Child processes that never outlive their parent.

The parent holds the child's standard input, so the system closes it however the parent dies. The child calls
`exit_with_parent`, which waits for that.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


class Child(subprocess.Popen[bytes]):
    """`python -m MODULE ARGUMENTS` in a session of its own, which Ctrl-C does not reach. Leaving `with` stops it.

    Args:
        module: The module to run.
        *arguments: Its command-line arguments, converted with `str`.
        **options: Passed to `subprocess.Popen`, such as `stdout`, `env` or `cwd`.
    """

    def __init__(self, module: str, *arguments: object, **options: Any) -> None:
        command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        super().__init__(command, stdin=subprocess.PIPE, start_new_session=True, **options)

    def read_line(self, seconds: float | None = None) -> bytes:
        """Return the next line of its output, which must be a pipe, or `b""` if it has exited.

        Raises:
            TimeoutError: If no line came in time. The child is then stopped.
        """
        assert self.stdout
        output, lines = self.stdout, []
        reader = threading.Thread(target=lambda: lines.append(output.readline()), daemon=True)
        reader.start()
        reader.join(seconds)
        if reader.is_alive():
            self.stop()
            raise TimeoutError
        return lines[0] if lines else b""

    def stop(self, grace_seconds: float | None = 0) -> None:
        """Close its input, give it this long to exit (None is no limit), and then kill its process group."""
        assert self.stdin
        with contextlib.suppress(OSError):
            self.stdin.close()
        if grace_seconds != 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(grace_seconds)
        if self.returncode is None:
            with contextlib.suppress(OSError, AttributeError):  # Windows has no process groups
                os.killpg(self.pid, signal.SIGKILL)
            self.kill()
            self.wait()

    def __exit__(self, *details: Any) -> None:
        self.stop()
        super().__exit__(*details)


def exit_with_parent(on_line: Callable[[str], object] | None = None) -> None:
    """In a `Child`: kill this process and its group once its input closes.

    Args:
        on_line: Called, from another thread, with each line that the parent writes.
    """

    def watch() -> None:
        # Unbuffered, as a daemon thread that holds the lock of `sys.stdin` aborts Python when it exits.
        for line in open(0, "rb", buffering=0, closefd=False):  # noqa: SIM115
            if on_line:
                on_line(line.decode())
        if hasattr(os, "killpg"):
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
