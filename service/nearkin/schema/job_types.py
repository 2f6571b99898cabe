"""The list of job types. The route, the OpenAPI document, the console and the commands follow from it."""

from typing import Any

from nearkin.schema.clusters import ClusterJob
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.jobs import JobParameters
from nearkin.schema.matching import MatchJob
from nearkin.schema.models import PredictJob, TrainJob
from nearkin.schema.similarity import DuplicatesJob, NeighborsJob, VectorizeJob

_SCHEMAS: list[type[JobParameters]] = [
    VectorizeJob,
    NeighborsJob,
    DuplicatesJob,
    MatchJob,
    ClusterJob,
    TrainJob,
    PredictJob,
]
JOB_TYPES = {schema.type_name(): schema for schema in _SCHEMAS}


def parse_job(values: dict[str, Any], *, typed: bool = True) -> JobParameters:
    name = values.get("type")
    if not isinstance(name, str) or name not in JOB_TYPES:
        found = "It is missing" if name is None else f"It is {shown(name)}"
        raise Problem(Code.INVALID_PARAMETER, f"`type`: {found}, and should be one of {', '.join(JOB_TYPES)}.")
    return JOB_TYPES[name].parse(values, typed=typed)
