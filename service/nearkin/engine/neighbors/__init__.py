"""Exact nearest neighbours for every document."""
