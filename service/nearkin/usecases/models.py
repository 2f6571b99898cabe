"""What can be done with a saved model, apart from a job."""

from nearkin.analyses.cluster.changes import changed
from nearkin.analyses.match.saved import refuse_matcher
from nearkin.documents.results import Results
from nearkin.engine.team import Team
from nearkin.formats.pieces import RecordPieces
from nearkin.schema.clusters import ClusteringChange
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import Prediction, PredictJob
from nearkin.settings import usable_cores
from nearkin.usecases.catalog import About, Catalog
from nearkin.usecases.preparing import JobRequest
from nearkin.usecases.running import load_job, run_job

MOST_DOCUMENTS = 200_000


def predict_at_once(catalog: Catalog, name: str, asked: Prediction, pieces: RecordPieces) -> Results | None:
    """Gives None for no documents, which a job would refuse."""
    records = pieces.whole(_check_count)
    if not records:
        refuse_matcher(name, catalog.describe_model(name))
        return None
    job = PredictJob.model_construct(type="predict", model=name, **asked.model_dump())
    return run_job(load_job(JobRequest(job, lambda: records), catalog), Team(usable_cores()))[0]


def _check_count(count: int) -> None:
    if count > MOST_DOCUMENTS:
        detail = f"{count:,} documents pass this route's limit of {MOST_DOCUMENTS:,}."
        raise Problem(Code.TOO_LARGE, f"{detail} Submit a job of the type `predict`.")


def change_clustering(catalog: Catalog, name: str, change: ClusteringChange) -> About:
    return catalog.change_model(name, lambda about: changed(about, change))
