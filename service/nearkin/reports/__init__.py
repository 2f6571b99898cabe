"""One self-contained HTML page for each job type."""
