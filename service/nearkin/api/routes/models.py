"""Routes for saved models."""

from flask import Response

from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.api.loaded_models import loaded_model
from nearkin.api.responses import json_array, json_response, no_content
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.api.uploads import read_sent
from nearkin.documents.preparation import Counterpart, prepare
from nearkin.engine.team import Team
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import MAIN_TABLE
from nearkin.schema.models import ModelList, Prediction, Predictions, PredictJob, PredictRequest, SavedModel
from nearkin.settings import usable_cores

MOST_DOCUMENTS = 200_000


@route("GET", "/v1/models", answers={200: ModelList})
def list_models() -> Response:
    """List the saved models."""
    return json_response({"models": [record.described() for record in service().models.all()]})


@route("GET", "/v1/models/<name>", answers={200: SavedModel})
def get_model(name: str) -> Response:
    """Read what a model predicts, how it was made and how well it did."""
    return json_response(service().models.get(name).described())


@route("DELETE", "/v1/models/<name>", answers={204: None})
def delete_model(name: str) -> Response:
    """Remove a model. Jobs that were submitted with it still finish."""
    service().models.delete(name)
    return no_content()


@route(
    "POST",
    "/v1/models/<name>/predict",
    Access.READ,
    body=PredictRequest,
    file_options=[Prediction, FileOptions],
    answers={200: Predictions},
)
def predict(name: str) -> Response:
    """Predict a number, a class or a cluster for each document, at once."""
    asked, read_records = read_sent().parameters_and_documents(Prediction.parse)
    model = loaded_model(service(), name)
    if read_records is None:
        raise Problem(Code.INVALID_PARAMETER, "`documents`: It is missing. Send a list of strings or objects.")
    records = read_records()
    if len(records) > MOST_DOCUMENTS:
        detail = f"{len(records):,} documents pass this route's limit of {MOST_DOCUMENTS:,}."
        raise Problem(Code.TOO_LARGE, f"{detail} Submit a job of the type `predict`.")
    if not records:
        return json_response({"rows": []})

    job, intake = prepare(
        PredictJob(type="predict", model=name, **asked.model_dump()), records, Counterpart.of_model(model.about)
    )
    result = analyse(Inputs(intake.documents, model=model), job, Team(usable_cores()))
    rows = json_array(result.tables[MAIN_TABLE].drop_columns("document").to_batches())
    return json_response({"rows": rows} | ({"warnings": result.warnings} if result.warnings else {}))
