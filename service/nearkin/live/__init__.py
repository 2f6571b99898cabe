"""Immediate lookups, on an index that follows a collection as it changes."""
