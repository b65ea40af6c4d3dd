"""Translating dialogues with a local model or an endpoint. Only converting a model imports torch."""
