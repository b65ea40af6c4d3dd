"""Fitting a base model's vocabulary to one language."""
