"""An index for one query at a time, which takes writes without being rebuilt."""
