"""Reading and splitting dialogues. Nothing here imports torch."""

from lalia.data.reading import SAMPLE, Data, read

__all__ = ["SAMPLE", "Data", "read"]
