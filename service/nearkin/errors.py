"""The error that ends a command."""


class CannotRun(Exception):
    """Why a command cannot start or go on, in one line that says what to do and holds no secret."""
