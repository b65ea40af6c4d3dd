"""Finding texts by their words and by their vectors. Nothing here imports torch."""
