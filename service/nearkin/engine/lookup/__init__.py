"""An index for immediate lookups, which takes writes without being rebuilt."""
