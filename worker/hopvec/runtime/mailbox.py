"""Hand work to another thread without blocking, and without queuing the same work twice."""

import threading
from collections.abc import Hashable


class Mailbox[Key: Hashable, Value]:
    """Holds the latest value for each key, in the order in which the keys arrived. Thread-safe."""

    def __init__(self) -> None:
        self._values: dict[Key, Value] = {}
        self._condition = threading.Condition()
        self._is_closed = False

    def put(self, key: Key, value: Value) -> None:
        with self._condition:
            self._values[key] = value
            self._condition.notify()

    def take(self) -> Value | None:
        """Wait for the oldest value, and remove and return it. Return None once it is closed."""
        with self._condition:
            self._condition.wait_for(lambda: self._values or self._is_closed)
            return None if self._is_closed else self._values.pop(next(iter(self._values)))

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
