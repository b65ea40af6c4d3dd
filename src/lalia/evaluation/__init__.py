"""Measuring a bot."""
