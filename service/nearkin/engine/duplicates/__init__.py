"""Exact near-duplicates, without comparing every pair."""
