"""The routes, one file for each resource. Every file here is loaded into the app."""
