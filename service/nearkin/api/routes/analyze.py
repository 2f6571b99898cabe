"""The route that shows what a vectorizer makes of a text."""

from flask import Response
from pydantic import BaseModel

from nearkin.api.responses import json_response
from nearkin.api.routing import Access, route
from nearkin.api.uploads import read_json
from nearkin.engine.text.analyzer import terms_of
from nearkin.schema.vectorizer import AnalyzeRequest


class Terms(BaseModel):
    terms: list[str]


@route("POST", "/v1/analyze", Access.READ, body=AnalyzeRequest, answers={200: Terms})
def analyze() -> Response:
    """See a text's terms, in order, under a vectorizer."""
    asked = AnalyzeRequest.parse(read_json())
    return json_response({"terms": terms_of(asked.text, asked.vectorizer)})
