"""The `train` job."""

from nearkin.analyses.train.job import WARM_UP, train

__all__ = ["WARM_UP", "train"]
