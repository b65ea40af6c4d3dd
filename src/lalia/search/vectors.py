"""The largest products among stored vectors: exact for a few, and from compressed copies for many."""

from pathlib import Path
from typing import Any

import numpy as np

from lalia.arrays import Floats, Integers, largest, product
from lalia.batching import chunks

EXACT_ROWS = 50_000
_SAMPLE_ROWS, _CHUNK_ROWS = 8_192, 50_000
_SPARE = 5
"""The compressed copies find this many times the rows that are wanted."""


class Vectors:
    def __init__(self, rows: Floats, saved: Path | None = None) -> None:
        """`saved` is where `save_codes` wrote. Without that file, the codes are worked out again."""
        self.rows: Floats = np.asarray(rows, np.float32 if len(rows) <= EXACT_ROWS else np.float16)
        self._codes: Any = None
        if len(rows) > EXACT_ROWS:
            self._codes = _read_codes(saved) if saved and saved.exists() else _codes_of(self.rows)

    def best(self, queries: Floats, count: int) -> Integers:
        """For each query, at least `count` rows if there are so many. Its best are nearly always among them."""
        if self._codes is None:
            return largest(product(queries, self.rows), count)
        return np.asarray(self._codes.search(np.ascontiguousarray(queries, np.float32), _SPARE * count)[1])

    def products(self, query: Floats, rows: Integers) -> Floats:
        return np.asarray(product(query[None], self.rows[rows].astype(np.float32, copy=False))[0])

    def save_codes(self, path: Path) -> None:
        if self._codes is not None:
            import faiss

            faiss.serialize_index(self._codes).tofile(path)


def _codes_of(rows: Floats) -> Any:
    """Four bits for each run of four numbers, which a processor scans with table lookups."""
    import faiss

    width = rows.shape[1]
    run = next(size for size in (4, 2, 1) if width % size == 0)
    codes: Any = faiss.IndexPQ(width, width // run, 4, faiss.METRIC_INNER_PRODUCT)
    codes.train(rows[:: len(rows) // _SAMPLE_ROWS + 1].astype(np.float32))
    for span in chunks(len(rows), _CHUNK_ROWS):
        codes.add(rows[span].astype(np.float32))
    return faiss.clone_index(faiss.IndexPQFastScan(codes))


def _read_codes(path: Path) -> Any:
    import faiss

    try:
        return faiss.deserialize_index(np.fromfile(path, np.uint8))
    except RuntimeError as error:
        raise ValueError(f"{path.name} cannot be read") from error
