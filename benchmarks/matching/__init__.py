"""The quality and the speed of the `match` job, on labelled sets and on generated people."""
