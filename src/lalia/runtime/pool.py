"""Which slots of a key-value cache are in use. There is one for each token read, and requests share them."""

from collections import deque

import numpy as np

from lalia.arrays import Integers
from lalia.models.template import Ids

BYTES = 400 * 2**20
"""What a pool fills before it forgets old prompts. It grows past that only for replies that are under way."""
PROMPTS = 128
_MOST_SLOTS = 32_768


class Held:
    """Its slots stay as they are for as long as it exists, so a task that is dropped frees its own."""

    def __init__(self, slots: Integers, released: deque[Integers]) -> None:
        self.slots, self._released = slots, released

    def __del__(self) -> None:
        self._released.append(self.slots)


class Pool:
    def __init__(self, slot_bytes: int) -> None:
        size = min(max(BYTES // slot_bytes, 1), _MOST_SLOTS)
        self._users, self._released = np.zeros(size, np.int32), deque[Integers]()
        self._prompts: list[tuple[Integers, Held]] = []

    def __len__(self) -> int:
        return len(self._users)

    def take(self, count: int) -> Held:
        while len(free := self._free()) < count:
            if self._prompts:
                del self._prompts[0]
            else:
                self._users = np.pad(self._users, (0, len(self._users)))
        return self.hold(free[:count].copy())

    def hold(self, slots: Integers) -> Held:
        self._users[slots] += 1
        return Held(slots, self._released)

    def recall(self, ids: Ids) -> Held:
        """The slots of the longest start of `ids` that is remembered."""
        shared = self._shared(ids)
        if not any(shared):
            return self.hold(np.zeros(0, int))
        best = int(np.argmax(shared))
        self._prompts.append(self._prompts.pop(best))
        return self.hold(self._prompts[-1][1].slots[: shared[best]])

    def remember(self, ids: Ids, held: Held) -> None:
        """It replaces the prompts that it continues."""
        others = [own for own, count in zip(self._prompts, self._shared(ids), strict=True) if count < len(own[0])]
        self._prompts = [*others, (np.array(ids), held)][-PROMPTS:]

    @property
    def in_use(self) -> int:
        """How many slots are held by anything but the remembered prompts."""
        self._free()
        users = self._users.copy()
        for _, held in self._prompts:
            users[held.slots] = 0
        return int(np.count_nonzero(users))

    def _shared(self, ids: Ids) -> list[int]:
        wanted = np.array([*ids, -1])
        differences = (own[: len(wanted)] != wanted[: len(own)] for own, _ in self._prompts)
        return [int(differs.argmax()) if differs.any() else len(differs) for differs in differences]

    def _free(self) -> Integers:
        while self._released:
            self._users[self._released.pop()] -= 1
        return np.flatnonzero(self._users == 0)
