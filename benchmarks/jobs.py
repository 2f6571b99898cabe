"""Whole jobs in this process, as a worker runs them: from stored JSON documents to result tables.

Each function imports Nearkin itself, so that a peer's process, which loads this file too, does not pay for that.
"""

import json
from dataclasses import replace

from benchmarks.harness import CORES


def warm() -> None:
    from threadpoolctl import threadpool_limits

    from nearkin.analyses.warm_up import warm_up

    warm_up()
    threadpool_limits(1)  # as in a worker


def documents_of(rows: list):
    from nearkin.documents.intake import take_in
    from nearkin.formats.records import Records
    from nearkin.schema.documents import FieldChoice

    return take_in(Records.of_json((json.dumps(row).encode() for row in rows), str), FieldChoice()).documents


def run(type: str, documents, saved=None, **parameters):
    from nearkin.analyses.base import Inputs
    from nearkin.analyses.run import analyse
    from nearkin.documents.partitions import in_partitions, whole_table
    from nearkin.engine.stages import Deferred, Stages
    from nearkin.engine.team import Team
    from nearkin.schema.job_types import parse_job

    done = analyse(
        Inputs(in_partitions(documents), model=saved and Deferred(saved)),
        parse_job({"type": type, **parameters}),
        Stages(Team(CORES)),
    )
    return replace(done, tables={name: whole_table(table) for name, table in done.tables.items()})
