"""Nearkin: exact, fast document similarity and clustering."""

__version__ = "0.1.0"
