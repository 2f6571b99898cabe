"""The gunicorn worker that gives each connection a thread of its own, so that no client waits for another.

gunicorn keeps the processes, and llhttp parses the requests. docs/architecture.md says why no stock worker will do.
"""
