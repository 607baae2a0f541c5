"""Passes the job's unique ID from a group's rank 0 to the others, through the group's store.

The store may still hold the keys of an earlier job, such as the one before a restart. So a rank
takes only an ID that was written after it arrived, by a counter that serves as a clock. Everybody
polls, because Ctrl-C cannot end a wait inside the store.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence

from torch._C._distributed_c10d import Store

from ferry import _native
from ferry._errors import ArgumentError, Error, TimedOutError


def _taken_key(unique_id: bytes) -> str:
    return f"ferry/taken/{hashlib.sha256(unique_id).hexdigest()}"


class Rendezvous:
    def __init__(self, store: Store, ranks: Sequence[int], timeout: float) -> None:
        self._store = store
        self._size = len(ranks)
        self._timeout = timeout
        self._refusal = f"ferry/refusal/{hash(tuple(ranks))}"

    def _count_refusal(self) -> None:
        """The last rank to learn of a refusal removes it."""
        if self._store.add(f"{self._refusal}/seen", 1) % self._size == 0:
            self._store.delete_key(self._refusal)

    def refuse(self, why: str) -> None:
        """For a rank that cannot join a new job, so that the others do not wait for it."""
        self._store.set(self._refusal, why)
        self._count_refusal()

    def _polls(self, awaited: str) -> Iterator[None]:
        began = time.monotonic()
        while True:
            yield
            if self._store.check([self._refusal]):
                why = self._store.get(self._refusal).decode()
                self._count_refusal()
                raise ArgumentError(why)
            waited = time.monotonic() - began
            if self._timeout and waited > self._timeout:
                raise TimedOutError(
                    f"waited {waited:.1f} s for {awaited} to make the process group; every member "
                    "has to make it, or it needs a longer timeout"
                )
            time.sleep(min(0.001 + waited / 8, 0.2))

    def publish(self) -> bytes:
        try:
            unique_id = _native.unique_id()
        except Error as error:
            self.refuse(f"the group's rank 0 cannot start: {error}")
            raise
        try:
            for _ in self._polls("the other ranks"):
                if self._store.add(_taken_key(unique_id), 0) == self._size - 1:
                    break
                now = self._store.add("ferry/clock", 1)
                self._store.set("ferry/id", f"{now} {unique_id.decode()}")
        finally:
            self._store.set("ferry/id", "0 ")  # the ID holds the job's secret
        return unique_id

    def take(self) -> bytes:
        arrived = self._store.add("ferry/clock", 1)
        for _ in self._polls("the group's rank 0"):
            if self._store.check(["ferry/id"]):
                written, _, unique_id = self._store.get("ferry/id").partition(b" ")
                if int(written) > arrived:
                    break
        self._store.add(_taken_key(unique_id), 1)
        return unique_id
