"""The `cluster` job."""

from nearkin.analyses.cluster.job import WARM_UP, cluster

__all__ = ["WARM_UP", "cluster"]
