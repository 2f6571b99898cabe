"""Runs a job in this process, and gives its tables as users see them."""

import json
from dataclasses import replace
from types import SimpleNamespace

from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.documents.partitions import in_partitions, whole_table
from nearkin.documents.preparation import prepare
from nearkin.documents.rows import batches_of
from nearkin.documents.survey import Survey
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.engine.text.analyzer import terms_of
from nearkin.formats.records import Records
from nearkin.formats.writing import json_rows
from nearkin.schema.job_types import parse_job
from nearkin.schema.tables import DOCUMENT_COLUMNS
from nearkin.schema.vectorizer import Vectorizer
from tests.service import parsed_lines


def analysed(type, documents, threads=2, stages=None, **parameters):
    job = parse_job({"type": type, **parameters})
    job, intake = prepare(job, Survey(Records.of_json([json.dumps(document).encode() for document in documents], str)))
    return with_whole_tables(analyse(Inputs(in_partitions(intake.documents)), job, stages or Stages(Team(threads))))


def with_whole_tables(result):
    return replace(result, tables={name: whole_table(table) for name, table in result.tables.items()})


def run(type, documents, threads=2, **parameters):
    result = analysed(type, documents, threads, **parameters)
    tables = {name: _rows(table) for name, table in result.tables.items()}
    return SimpleNamespace(summary=result.summary, warnings=result.warnings, **tables)


def _rows(table):
    table = table.drop_columns([name for name in DOCUMENT_COLUMNS if name in table.schema.names])
    return parsed_lines([row for batch in batches_of(table) for row in json_rows(batch).cast("binary").to_pylist()])


def terms(text, **options):
    return terms_of(text, Vectorizer.parse(options))


def weights(documents, **options):
    return [row["terms"] for row in run("vectorize", documents, vectorizer=options).rows]


def similarity(left, right, **options):
    found = run("neighbors", [left, right], vectorizer=options).rows[0]["neighbors"]
    return found[0]["score"] if found else 0


def neighbor_pairs(rows):
    return [[(each["id"], each["score"]) for each in row["neighbors"]] for row in rows]
