"""The `match` job."""

from nearkin.analyses.match.job import WARM_UP, match

__all__ = ["WARM_UP", "match"]
