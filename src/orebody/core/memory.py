"""Remembering the latest values, up to a total size."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")


class Memory:
    """Threads may share it. `functools.lru_cache` can bound a count but not a size."""

    def __init__(self, most_values: int, most_size: int = 0) -> None:
        self._most_values, self._room = most_values, most_size
        self._values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._values:
                return None
            self._values.move_to_end(key)
            return self._values[key][0]

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The remembered value. Of threads that find none, one makes it and the rest wait."""
        found: Value | None = self.get(key)
        if found is None:
            with self._lock:
                turn = self._making.setdefault(key, threading.Semaphore())
            with turn:
                found = self.get(key)
                found = self.put(key, make()) if found is None else found
        return found

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._room += self._values.pop(key, (None, 0))[1]

    def put(self, key: Hashable, value: Value, size: int = 0) -> Value:
        with self._lock:
            self._room += self._values.pop(key, (None, 0))[1] - size
            self._values[key] = value, size
            while self._room < 0 or len(self._values) > self._most_values:
                self._room += self._values.popitem(last=False)[1][1]
        return value
