"""Compiles every kernel, or loads it from the cache."""

from nearkin.analyses.warm_up import warm_up
from nearkin.live.warm_up import warm_up_lookups


def load_kernels():
    warm_up()
    warm_up_lookups()
