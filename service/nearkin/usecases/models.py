"""What can be done with a saved model, apart from a job."""

from nearkin.analyses.cluster.changes import changed
from nearkin.documents.results import Results
from nearkin.engine.team import Team
from nearkin.formats.records import Records
from nearkin.schema.clusters import ClusteringChange
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import Prediction, PredictJob
from nearkin.settings import usable_cores
from nearkin.usecases.catalog import About, Catalog
from nearkin.usecases.preparing import JobRequest
from nearkin.usecases.running import load_job, run_job

MOST_DOCUMENTS = 200_000


def predict_at_once(catalog: Catalog, name: str, asked: Prediction, records: Records) -> Results | None:
    """Gives None for no documents, which a job would refuse."""
    if len(records) > MOST_DOCUMENTS:
        detail = f"{len(records):,} documents pass this route's limit of {MOST_DOCUMENTS:,}."
        raise Problem(Code.TOO_LARGE, f"{detail} Submit a job of the type `predict`.")
    if not records:
        catalog.describe_model(name)  # refuses an unknown name
        return None
    job = PredictJob.model_construct(type="predict", model=name, **asked.model_dump())
    return run_job(load_job(JobRequest(job, lambda: records), catalog), Team(usable_cores()))[0]


def change_clustering(catalog: Catalog, name: str, change: ClusteringChange) -> About:
    return catalog.change_model(name, lambda about: changed(about, change))
