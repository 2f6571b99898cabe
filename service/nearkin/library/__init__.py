"""Jobs that run in the calling process, with no server."""
