"""Runs the whole service on one machine."""
