"""Cuts JSON texts into their members and converts their strings, with no Python object for each.

Arrow's own JSON reader will not do: it refuses a field of mixed types, rounds long numbers, and cannot tell an absent
field from null. Whether a text is valid JSON is for msgspec to say.
"""
