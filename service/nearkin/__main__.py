"""`python -m nearkin`."""

from nearkin.cli.main import app

app(prog_name="nearkin")
