"""The `duplicates` job."""

from nearkin.analyses.duplicates.job import WARM_UP, duplicates

__all__ = ["WARM_UP", "duplicates"]
