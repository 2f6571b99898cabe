"""Normalizes the values of records, so that two ways of writing one date, price or phone number are equal.

Start at `canonical`, which does so for each kind of field. It calls `dates`, `amounts` and `nicknames`.
All of them work on the Arrow columns that `texts` makes.
"""
