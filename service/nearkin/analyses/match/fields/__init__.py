"""Decides from a sample which fields a match compares, and then reads those from all records.

`choice` takes these steps, in this order:

1. `samples` draws each side's columns. `topics` reads their headings, and `kinds` and `people` their values.
2. `pairing` finds each column's counterpart in the other list, by `likeness`. `joining` may give it several,
   and `date_parts` makes one date of three columns.
3. `keys` finds the row numbers, keys and timestamps, which are left out.
4. `notations` settles each field's kind, and how each side writes it.

That gives a `ComparedField` for each, which is all that `reading` and a saved matcher need.
"""

from nearkin.analyses.match.fields.choice import choose_fields, compare_spellings
from nearkin.analyses.match.fields.likely_ids import likely_ids
from nearkin.analyses.match.fields.reading import ComparedField, canonical_columns, read_lists

__all__ = ["ComparedField", "canonical_columns", "choose_fields", "compare_spellings", "likely_ids", "read_lists"]
