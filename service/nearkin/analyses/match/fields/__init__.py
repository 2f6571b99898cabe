"""The fields that a match compares: which columns they are, what they hold, and their canonical spelling."""

from nearkin.analyses.match.fields.choice import choose_fields, compare_spellings
from nearkin.analyses.match.fields.reading import ComparedField, canonical_columns, read_lists

__all__ = ["ComparedField", "canonical_columns", "choose_fields", "compare_spellings", "read_lists"]
