"""Figures for the whole service. They are kept in Redis, so any API process can report them."""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from nearkin.store.clients import read_info
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.queue import LANES

# Each bucket's bound is twice the last one's. `lua/common.lua` counts job times in the same buckets.
BOUNDS = [2.0**power for power in range(-12, 15)]
SCALING_SECONDS = 10
"""A new worker takes about this long to start, so shorter work is not worth one."""
_HISTOGRAMS = {"job": ("type", "From a job's submission to its end."), "lookup": ("route", "To answer a lookup.")}


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsent: defaultdict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    def observe_lookup(self, route: str, seconds: float) -> None:
        with self._lock:
            self._unsent[f"lookup {route} {bisect_left(BOUNDS, seconds)}"] += 1
            self._unsent[f"lookup {route} sum"] += seconds

    def flush(self) -> None:
        with self._lock:
            unsent, self._unsent = self._unsent, defaultdict(float)
        pipeline = self._store.redis.pipeline()
        for counter, amount in unsent.items():
            pipeline.hincrbyfloat(key("counters"), counter, amount)
        pipeline.execute()

    def collect(self) -> Iterator[Metric]:
        """As prometheus_client asks of a collector."""
        figures = self._store.run("metrics_read", lanes=LANES, patience=milliseconds(SCALING_SECONDS))
        depth = GaugeMetricFamily("nearkin_queue_depth", "Jobs that wait for a worker.", labels=["lane"])
        age = GaugeMetricFamily("nearkin_queue_age_seconds", "The age of the oldest of them.", labels=["lane"])
        for lane, queue in LANES.items():
            depth.add_metric([lane], figures["lanes"][queue]["depth"])
            age.add_metric([lane], figures["lanes"][queue]["age"] / 1000)
        yield from (depth, age)
        yield GaugeMetricFamily("nearkin_jobs_running", "Jobs that a worker has.", figures["running"])
        yield GaugeMetricFamily("nearkin_workers", "Workers that are ready.", figures["workers"])
        yield GaugeMetricFamily("nearkin_workers_wanted", "Workers that there is work for.", figures["wanted"])
        if memory := read_info(self._store.redis, "memory"):
            yield GaugeMetricFamily("nearkin_redis_used_bytes", "Redis's used_memory.", memory.get("used_memory", 0))
            yield GaugeMetricFamily("nearkin_redis_max_bytes", "Redis's maxmemory, or 0.", memory.get("maxmemory", 0))

        counters: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        for counter, amount in figures["counters"].items():
            family, label, detail = counter.split(" ", 2)
            counters[family][label][detail] = float(amount)
        ended = CounterMetricFamily("nearkin_jobs_ended", "Jobs that have ended.", labels=["type", "status", "code"])
        for job_type, outcomes in counters["ended"].items():
            for outcome, amount in outcomes.items():
                ended.add_metric([job_type, *outcome.split(" ")], amount)
        yield ended
        for family, (label, meaning) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"nearkin_{family}_seconds", meaning, labels=[label])
            for value, amounts in counters[family].items():
                totals = accumulate(amounts.get(str(bucket), 0) for bucket in range(len(BOUNDS) + 1))
                histogram.add_metric(
                    [value], list(zip([*map(str, BOUNDS), "+Inf"], totals, strict=True)), amounts["sum"]
                )
            yield histogram
