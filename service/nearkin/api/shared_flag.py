"""A flag that a process shares with those that it forks later."""

import mmap


class SharedFlag:
    """Unlike a `multiprocessing.Event`, it has no lock that a killed process could keep."""

    def __init__(self) -> None:
        self._byte = mmap.mmap(-1, 1)

    def set(self) -> None:
        self._byte[0] = 1

    def is_set(self) -> bool:
        return bool(self._byte[0])
