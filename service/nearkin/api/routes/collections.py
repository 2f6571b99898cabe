"""Routes for collections themselves."""

from flask import Response

from nearkin.api.responses import json_response, no_content
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.uploads import read_json
from nearkin.documents.preparation import StoredDocuments, settle_fields
from nearkin.schema.collections import Collection, CollectionList, CollectionSettings, check_name
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem


@route("GET", "/v1/collections", answers={200: CollectionList})
def list_collections() -> Response:
    """List the collections."""
    return json_response(CollectionList(collections=service().collections.all()))


@route("PUT", "/v1/collections/<name>", body=CollectionSettings, answers={200: Collection, 201: Collection})
def put_collection(name: str) -> Response:
    """Create a collection, or change its settings. This never removes documents."""
    settings = CollectionSettings.parse(read_json())
    if settings.vectorizer.lsa:
        raise Problem(Code.INVALID_PARAMETER, "`vectorizer.lsa` is for jobs. Give it to a job on this collection.")
    if (stored := service().collections.find(check_name(name))) and stored.documents:
        settings = _fitted(stored, settings)
    created = service().collections.put(name, settings)
    return json_response(service().collections.get(name), 201 if created else 200)


@route("GET", "/v1/collections/<name>", answers={200: Collection})
def get_collection(name: str) -> Response:
    """Read a collection's settings and its number of documents."""
    return json_response(service().collections.get(name))


@route("DELETE", "/v1/collections/<name>", answers={204: None})
def delete_collection(name: str) -> Response:
    """Remove a collection. Jobs on it keep the documents that they saw."""
    service().collections.delete(name)
    service().indexes.forget(name)
    return no_content()


def _fitted(stored: Collection, settings: CollectionSettings) -> CollectionSettings:
    """New settings must fit the documents that are there, which also say what `*` stands for."""
    given = settings.model_fields_set
    if "id_field" in given:
        stored.require_id_field(settings.id_field)
    if "text_fields" in given and settings.text_fields != stored.text_fields:
        with service().collections.pinned(stored.name) as state:
            documents = StoredDocuments(stored, state.snapshot.pieces, state.snapshot.sampled_pieces)
            names = settle_fields(FieldChoice(text_fields=settings.text_fields or ["text"]), documents)
        return settings.model_copy(update={"text_fields": settings.text_fields and names})
    return settings
