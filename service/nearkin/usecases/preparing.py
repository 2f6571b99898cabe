"""Prepares a job: finds what it names, checks its documents, and fills in its parameters."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from nearkin.analyses.match.saved import refuse_matcher, require_matcher
from nearkin.documents.against import against_collection, against_file, naming_other_side
from nearkin.documents.answer_checks import require_consistent, require_uploaded
from nearkin.documents.compare_check import require_compared
from nearkin.documents.intake import Intake, KeptIntake
from nearkin.documents.piece_check import Keep
from nearkin.documents.preparation import Counterpart, StoredDocuments, prepare, prepare_on_collection
from nearkin.documents.survey import Survey
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.workspace import Workspace
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.jobs import JobParameters
from nearkin.schema.matching import MatchJob
from nearkin.schema.similarity import SENT, ComparingJob, SearchJob
from nearkin.usecases.catalog import About, Catalog
from nearkin.usecases.earlier_job import documents_of, records_in

_FIRST_PIECES = 10


class OtherSide(NamedTuple):
    """The documents that are sent as `against`."""

    filename: str | None
    read: Callable[[FieldChoice], Records | RecordPieces]


class JobRequest(NamedTuple):
    """Its documents are read only once its parameters have passed."""

    job: JobParameters
    read_documents: Callable[[], Records | RecordPieces] | None
    against: OtherSide | None = None
    keep: Keep | None = None
    """For documents that are read in several pieces."""
    workspace: Workspace | None = None
    """Where there is none, an earlier job's documents may all be read into memory."""


class PreparedJob(NamedTuple):
    job: JobParameters
    """With all that the documents, a collection or a model decide filled in."""
    intake: Intake | KeptIntake | None
    """None where the documents are stored already."""
    against_intake: Intake | KeptIntake | None

    @property
    def against_fields(self) -> list[str] | None:
        return self.job.against_text_fields if isinstance(self.job, SearchJob) else None


def prepare_job(request: JobRequest, catalog: Catalog, model: About | None = None) -> PreparedJob:
    """Refuses a job that cannot succeed. `model` describes the one that it reads, if the caller has loaded that."""
    _check(request, catalog)
    job, counterpart, against_intake = request.job, None, None
    if name := job.reads_model():
        about = model or catalog.describe_model(name)
        if isinstance(job, MatchJob):
            require_matcher(name, about)
            job = job.model_copy(update={"within": job.within or about["within"]})
        else:
            refuse_matcher(name, about)
            counterpart = Counterpart.of_model(about)
    own: Survey | StoredDocuments
    other: Survey | StoredDocuments | None = None
    if isinstance(job, ComparingJob) and job.against and not request.against:
        job, counterpart = against_collection(job, other := catalog.collection(job.against))

    if request.read_documents:
        own = Survey(request.read_documents())
    elif job.from_job:
        job, own = documents_of(catalog.job(job.from_job), job, request.workspace)
    else:
        own = catalog.collection(str(job.collection))

    if isinstance(job, ComparingJob) and request.against:
        if isinstance(own, Survey):
            (first := own).pieces.count()  # a fault in these is not one of the other side
        else:
            first = Survey(records_in(islice(filter(len, own.pieces()), _FIRST_PIECES)))
        with naming_other_side(shown(file, 200) if (file := request.against.filename) else "the other side"):
            other = Survey(request.against.read(job.against_columns()))
            job, counterpart, against_intake = against_file(job, other, first, request.keep)
    if isinstance(own, Survey):
        job, intake = prepare(job, own, counterpart, request.keep)
    else:
        job, intake = prepare_on_collection(job, own, counterpart), None
    if isinstance(job, MatchJob) and job.compare:
        require_compared(job.compare, own, other)
    if isinstance(job, MatchJob) and job.answers:
        require_uploaded(job, intake, against_intake)
    return PreparedJob(job, intake, against_intake)


def _check(request: JobRequest, catalog: Catalog) -> None:
    job = request.job
    if sum(source is not None for source in (request.read_documents, job.collection, job.from_job)) != 1:
        raise Problem(Code.INVALID_PARAMETER, "`documents`: Give either these, a `collection` or `from_job`.")
    if job.matches_against() == SENT and not request.against:
        raise Problem(Code.INVALID_PARAMETER, "`against`: Name a collection, or send a file of this name in the form.")
    if isinstance(job, MatchJob):
        require_consistent(job)
    if (saved := job.saves_model()) and not saved.overwrite and catalog.has_model(saved.name):
        detail = f"{shown(saved.name)} is taken. Choose another name, or add `overwrite: true`."
        raise Problem(Code.CONFLICT, f"`model`: {detail}")
