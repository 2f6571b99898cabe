"""Linear models over TF-IDF: fitting them, choosing their settings, and measuring them honestly."""
