"""Normalising, segmenting and identifying text in any script."""
