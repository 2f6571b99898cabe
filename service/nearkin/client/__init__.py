"""The Python client of a running service. Its public names are in `nearkin` itself."""
