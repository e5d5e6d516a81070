"""A NumPy array that can be appended to."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Growing:
    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.zeros(0, dtype)
        self.array: NDArray[Any] = self._room

    def extend(self, rows: ArrayLike) -> None:
        rows = np.asarray(rows, self._room.dtype)
        start = len(self.array)
        end = start + len(rows)
        if end > len(self._room):
            self._room = np.zeros((end + end // 2, *rows.shape[1:]), rows.dtype)
            if start:
                self._room[:start] = self.array
        if end > start:
            self._room[start:end] = rows
            self.array = self._room[:end]
