"""A long call in a process of its own, so that the page stays alive and the call can be stopped.

The process runs this file. It reads the pickled call from its input, and answers on its output.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any


class Job:
    """`call()`, started at once. `key` says which settings it is for.

    `status` is the last line that it wrote to standard error. It ends with a `result`, with the
    message of its `error`, or with neither if it was stopped.
    """

    def __init__(self, call: Callable[[], Any], key: str) -> None:
        self.key, self.status = key, "starting"
        self.result: Any = None
        self.error: str | None = None
        self.ended = threading.Event()
        self._stopped = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TQDM_BAR_FORMAT": "{percentage:.0f}% done, {remaining} to go"},
        )
        threading.Thread(target=self._listen, args=[call], daemon=True).start()

    def stop(self) -> None:
        """End the process, whatever it is doing."""
        self._stopped = True
        self._process.kill()

    def _listen(self, call: Callable[[], Any]) -> None:
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError), self._process as process:
                pickle.dump(call, process.stdin)
                process.stdin.flush()
                while self.result is None and self.error is None:
                    setattr(self, *pickle.load(process.stdout))
        finally:
            if self.result is None and not (self.error or self._stopped):
                self.error = "The run ended without an answer. It may have run out of memory."
            self.ended.set()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed gets among the answers
    call, sending = pickle.load(sys.stdin.buffer), threading.Lock()

    def send(name: str, value: object) -> None:
        if not isinstance(value, str) or (value := value.strip()):
            with sending:
                answers.write(pickle.dumps((name, value)))
                answers.flush()

    def end_with_the_server() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_the_server, daemon=True).start()
    log: Any = SimpleNamespace(write=partial(send, "status"), flush=lambda: None, isatty=bool)
    try:
        with redirect_stderr(log):
            send("result", call())
    except ValueError as error:
        send("error", str(error))
    except Exception as error:
        traceback.print_exc()
        send("error", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    _serve()
