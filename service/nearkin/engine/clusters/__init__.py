"""Groups documents by topic."""
