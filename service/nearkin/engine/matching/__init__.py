"""Decides which records stand for the same thing. The field calls that record linkage, or entity resolution."""
