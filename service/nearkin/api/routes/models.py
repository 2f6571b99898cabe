"""Routes for saved models."""

from flask import Response

from nearkin.api.catalog import StoreCatalog
from nearkin.api.responses import json_array, json_response, no_content
from nearkin.api.routing import Access, route
from nearkin.api.service import service
from nearkin.api.uploads import read_json, receiving
from nearkin.schema.clusters import ClusteringChange
from nearkin.schema.documents import FileOptions
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import MAIN_TABLE
from nearkin.schema.models import ModelList, Prediction, Predictions, PredictRequest, SavedModel
from nearkin.usecases import models


@route("GET", "/v1/models", answers={200: ModelList})
def list_models() -> Response:
    """List the saved models."""
    return json_response({"models": [record.described() for record in service().models.all()]})


@route("GET", "/v1/models/<name>", answers={200: SavedModel})
def get_model(name: str) -> Response:
    """Read what a model predicts, how it was made and how well it did."""
    return json_response(service().models.get(name).described())


@route("PATCH", "/v1/models/<name>", body=ClusteringChange, answers={200: SavedModel})
def change_clustering(name: str) -> Response:
    """Rename or merge the clusters of a saved clustering. Later predictions follow; finished jobs stay as they are."""
    return json_response(models.change_clustering(StoreCatalog(service()), name, ClusteringChange.parse(read_json())))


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
    with receiving() as sent:
        asked, read_records = sent.parameters_and_documents(Prediction.parse)
        if read_records is None:
            raise Problem(Code.INVALID_PARAMETER, "`documents`: It is missing. Send a list of strings or objects.")
        results = models.predict_at_once(StoreCatalog(service()), name, asked, read_records())
        rows = json_array(results.pages(MAIN_TABLE, None) if results else [])
        return json_response({"rows": rows} | ({"warnings": results.warnings} if results and results.warnings else {}))
