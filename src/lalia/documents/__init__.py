"""A bot's documents: reading them, cutting them into passages, and finding sentences. Nothing here imports torch."""
