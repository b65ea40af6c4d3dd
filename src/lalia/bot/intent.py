"""Telling a request for information from small talk, in any language that the sentence encoder knows."""

from collections.abc import Callable, Sequence

import numpy as np

from lalia.arrays import Floats, product
from lalia.documents.phrases import FOLLOW_UP, UNKNOWN, examples

_RIDGE, _SHARPNESS = 0.3, 2.0


class Intents:
    """Kernel ridge regression on the bundled examples."""

    def __init__(self, embed: Callable[[Sequence[str]], Floats]) -> None:
        self._kinds = [kind for kind, texts in examples().items() for _ in texts]
        self._vectors = embed([text for texts in examples().values() for text in texts])
        self._asks = np.isin(self._kinds, (UNKNOWN, FOLLOW_UP))
        kernel = self._kernel(self._vectors) + _RIDGE * np.eye(len(self._kinds))
        self._weights = np.linalg.solve(kernel, np.where(self._asks, -1.0, 1.0))
        follows = np.where(np.array(self._kinds) == FOLLOW_UP, 1.0, -1.0)[self._asks]
        self._follows = np.linalg.solve(kernel[self._asks][:, self._asks], follows)

    def chattiness(self, vector: Floats) -> float:
        """About 1 for small talk, and -1 for a request."""
        return float(self._kernel(vector[None])[0] @ self._weights)

    def dependence(self, vector: Floats) -> float:
        """About 1 for a request that leaves its subject unsaid, and -1 for one that names it."""
        return float(self._kernel(vector[None])[0, self._asks] @ self._follows)

    def kind(self, vector: Floats) -> str:
        """Of small talk."""
        return self._kinds[int((self._kernel(vector[None])[0] * ~self._asks).argmax())]

    def _kernel(self, vectors: Floats) -> Floats:
        return np.asarray(np.exp(_SHARPNESS * (product(vectors, self._vectors) - 1)))
