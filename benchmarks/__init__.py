"""Times Nearkin beside its peers, in one run, on the same cores. See docs/performance.md."""
