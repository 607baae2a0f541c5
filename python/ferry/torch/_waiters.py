"""Threads that wait for work, so that its future completes with no further call.

A future's callback may wait for another, so there are as many threads as waits at once.
"""

import atexit
import os
import queue
import signal
import threading
from collections.abc import Callable
from typing import Any

from torch.futures import Future

from ferry import _native

_Task = tuple[Callable[[], object], list[Exception], Future[Any]]


class _Pool:
    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self.idle = threading.Semaphore(0)
        self.changed = threading.Condition()
        self.completing = 0
        self.is_exiting = False

    def submit(self, task: _Task) -> None:
        self.tasks.put(task)
        if not self.idle.acquire(blocking=False):
            threading.Thread(target=self.serve, name="ferry-future", daemon=True).start()

    def serve(self) -> None:
        while True:
            self.complete(*self.tasks.get())
            self.idle.release()

    def complete(
        self, wait: Callable[[], object], errors: list[Exception], done: Future[Any]
    ) -> None:
        # The main thread cannot raise KeyboardInterrupt while torch has it wait for a future.
        _native.heed_ctrl_c(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
        try:
            wait()
        except Exception as error:
            errors.append(error)
        with self.changed:
            if self.is_exiting:
                return
            self.completing += 1
        try:
            done.set_result(None)
        finally:
            with self.changed:
                self.completing -= 1
                self.changed.notify_all()

    def stop(self) -> None:
        """Python ends a daemon thread where it stands, which inside torch aborts the process."""
        with self.changed:
            self.is_exiting = True
            # A callback that waits for a further future never returns now.
            self.changed.wait_for(lambda: not self.completing, timeout=5)


_pool = _Pool()
atexit.register(_pool.stop)
os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def future_of(wait: Callable[[], object], value: object) -> Future[Any]:
    """A future that gets `value` when `wait` has returned, or else what it has raised."""
    errors: list[Exception] = []

    # Before torch 2.16, only what a callback raises is an error to C++ code such as DDP's.
    def outcome(_: object) -> object:
        if errors:
            raise errors[0]
        return value

    done: Future[Any] = Future()
    future = done.then(outcome)
    _pool.submit((wait, errors, done))
    return future
