"""The route that renames and merges a saved clustering's clusters."""

from flask import Response

from nearkin.analyses.cluster.changes import changed
from nearkin.api.responses import json_response
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.uploads import read_json
from nearkin.schema.clusters import ClusteringChange
from nearkin.schema.models import SavedModel


@route("PATCH", "/v1/models/<name>", body=ClusteringChange, answers={200: SavedModel})
def change_clustering(name: str) -> Response:
    """Rename or merge the clusters of a saved clustering. Later predictions follow; finished jobs stay as they are."""
    change, models = ClusteringChange.parse(read_json()), service().models
    while True:  # a round fails only because another change has succeeded
        record = models.get(name)
        about = changed(record.about, change)
        if models.change(record, about):
            return json_response(record.described() | about)
