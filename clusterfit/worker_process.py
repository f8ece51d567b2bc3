"""Child Python processes that exchange pickled messages with their parent over pipes.

They are plain subprocesses. multiprocessing, and pebble on top of it, re-import the user's script in each
child, which then needs a main guard. loky's workers outlive a killed parent, and a task's timeout must be
paused while numba compiles. This module imports only the standard library, so a child can start before the
parent's own imports.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

CONNECTION_ERRORS = (EOFError, OSError, pickle.UnpicklingError)  # raised when the other process has exited


class WorkerProcess:
    """The parent's handle on a child that runs `python -m module`, with the extra variables `environment`.

    Ctrl-C reaches only the parent. POSIX needs a new session for that. Windows ignores `start_new_session`,
    but disables Ctrl-C in a new process group. Sending or receiving raises CONNECTION_ERRORS if the child has exited.
    """

    def __init__(self, module: str, **environment: str) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", module],  # -P: a script in the working directory must not shadow a library
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def send_message(self, message: Any) -> None:
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def receive_message(self) -> Any:
        return pickle.load(self._process.stdout)

    def kill(self) -> None:
        """Kill the child. Any thread may call this, to interrupt a `receive_message` in another."""
        self._process.kill()

    def close(self) -> None:
        """Kill the child, close its pipes and wait for it."""
        with suppress(OSError), self._process:
            self.kill()


class ParentConnection:
    """The child's end of the pipes. Create it before any heavy import, and call `start_listening` after them.

    It redirects stdout to stderr, so that a library's output cannot corrupt the messages. It also redirects
    stdin to the null device: on Windows, loading numpy's or scipy's libraries deadlocks while a thread is
    blocked on stdin (numpy issue 24290).
    """

    def __init__(self) -> None:
        self._reader, self._writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._messages: SimpleQueue[Any] = SimpleQueue()

    def start_listening(self) -> None:
        """Read messages in a thread. However the parent exits, its pipe closes, and that thread ends this process."""
        threading.Thread(target=self._read_messages, daemon=True).start()

    def send_message(self, message: Any) -> None:
        try:
            pickle.dump(message, self._writer)
            self._writer.flush()
        except OSError:
            os._exit(0)

    def receive_message(self) -> Any:
        return self._messages.get()

    def _read_messages(self) -> None:
        try:
            while True:
                self._messages.put(pickle.load(self._reader))
        except Exception as error:
            if not isinstance(error, CONNECTION_ERRORS):
                sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)
