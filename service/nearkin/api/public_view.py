"""What a site key sees of a collection: the ids and the public fields.

A document is only ever read by a field's name as the collection's settings spell it. A visitor's own spelling could
pick another key of the same document: `Title` beside `title`, or "author.email" beside the object `author`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from nearkin.documents.fields import MISSING, Document, field_values, key_for, opened
from nearkin.live.collection import LiveCollection
from nearkin.schema.collections import CollectionSettings
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.lookups import Lookup, SimilarQuery

Asked = TypeVar("Asked", bound=Lookup)
Hit = dict[str, Any]
Path = tuple[str, str | None]
"""A public field, and the name of a field inside it, if any."""

# These list what is allowed, so that whatever lookups gain later stays closed until it is known to be safe.
_PARAMETERS = {"k", "filter", "explain", "fields", "query", "id", "text", "like", "unlike"}
_PARAMETERS |= {"min_score", "diversity", "collapse", "decay"}
_HIT_KEYS = ("id", "score", "rank_score")

_OPERATORS = ("not", "any")
_DISCREET_DETAILS = {
    "`filter": "`filter`: No document has such a field or such a value there yet.",
    "`decay.field": "`decay.field`: No document has a date there yet.",
}


class PublicView:
    def __init__(self, settings: CollectionSettings) -> None:
        self._public_fields = settings.public_fields
        self._names = list(dict.fromkeys(filter(None, [*settings.public_fields, settings.id_name])))
        self._text_fields = TextField.parse_all(settings.text_fields)

    def restrict(self, asked: Asked) -> Asked:
        """Refuses a query that reaches beyond the view, or else gives the query to run in its place."""
        if closed := asked.model_fields_set - _PARAMETERS:
            raise Problem(Code.FORBIDDEN, f"`{min(closed)}`: A site key may not use this parameter.")
        if asked.explain and not all(self._path(field.name) for field in self._text_fields):
            detail = "It shows words of the text, so a site key may use it only if every text field is public."
            raise Problem(Code.FORBIDDEN, f"`explain`: {detail}")
        changes: dict[str, Any] = {}
        if asked.fields or asked.explain:
            self._paths(asked.fields or [])
            changes["fields"] = ["*"]  # `results` picks from whole documents
        if asked.filter:
            changes["filter"] = self._filter(asked.filter)
        if isinstance(asked, SimilarQuery) and asked.decay:
            changes["decay"] = asked.decay.model_copy(update={"field": self._listed("decay.field", asked.decay.field)})
        return asked.model_copy(update=changes)

    def results(
        self,
        look_up: Callable[[LiveCollection, Asked], list[Hit]],
        live: LiveCollection,
        restricted: Asked,
        fields: list[str] | None,
    ) -> list[Hit]:
        """Runs a query that `restrict` gave, and keeps of each hit what is public."""
        try:
            hits = look_up(live, restricted)
        except Problem as problem:
            raise _discreet(problem) from None
        results = [{key: hit[key] for key in _HIT_KEYS if key in hit} for hit in hits]
        documents = [hit.get("document") for hit in hits]
        if restricted.explain:
            for result, hit, document in zip(results, hits, documents, strict=True):
                result["terms"] = hit["terms"] if self._shows_text(document, live.text_fields) else {}
        if fields:
            columns = {name: _values(documents, path) for name, path in self._paths(fields).items()}
            for place, result in enumerate(results):
                result["document"] = {
                    name: None if values[place] is MISSING else values[place] for name, values in columns.items()
                }
        return results

    def _path(self, name: str) -> Path | None:
        if listed := key_for(name, self._names):
            return listed, None
        parts = name.split(".")
        for depth in sorted({listed.count(".") + 1 for listed in self._names}, reverse=True):
            if depth < len(parts) and (listed := key_for(".".join(parts[:depth]), self._names)):
                return listed, ".".join(parts[depth:])
        return None

    def _paths(self, fields: list[str]) -> dict[str, Path]:
        paths: dict[str, Path] = {}
        for name in fields:
            if name != "*":
                if (path := self._path(name)) is None:
                    raise self._not_public("fields", name)
                paths[name] = path
        if "*" in fields:
            return {name: (name, None) for name in self._public_fields}
        # One long field under many spellings would multiply the size of the answer.
        if len(set(map(_folded, paths.values()))) < len(paths):
            raise Problem(Code.INVALID_PARAMETER, "`fields`: It has one field in two spellings. Keep one.")
        return paths

    def _filter(self, filter: dict[str, Any]) -> dict[str, Any]:
        respelt: dict[str, Any] = {}
        for name, test in filter.items():
            if name == "not":
                respelt[name] = self._filter(test)
            elif name == "any":
                respelt[name] = [self._filter(each) for each in test]
            elif (listed := self._listed("filter", name)) in respelt or listed in _OPERATORS:
                detail = f"{shown(name)} stands for {shown(listed)}, which is an operator or is there already."
                raise Problem(Code.INVALID_PARAMETER, f"`filter`: {detail}")
            else:
                respelt[listed] = test
        return respelt

    def _listed(self, parameter: str, name: str) -> str:
        """A field inside a public one must be listed too: each new name in a filter reads every document."""
        if listed := key_for(name, self._names):
            return listed
        if self._path(name):
            detail = f"To filter or sort by a field inside an object, add {shown(name)} itself to `public_fields`."
            raise Problem(Code.FORBIDDEN, f"`{parameter}`: {detail}")
        raise self._not_public(parameter, name)

    def _shows_text(self, document: Document, text_fields: list[TextField]) -> bool:
        """Tells whether the text that was indexed is the text that is public. In one document, the two may differ."""
        return all(
            (path := self._path(field.name)) and _values([document], path) == field_values([document], field.name)
            for field in text_fields
        )

    def _not_public(self, parameter: str, name: str) -> Problem:
        """The answer is the same whether or not a document has the field."""
        detail = f"{shown(name)} is not among the collection's `public_fields`: {shown(self._public_fields, 300)}."
        return Problem(Code.FORBIDDEN, f"`{parameter}`: {detail}")


def _values(documents: list[Document], path: Path) -> list[Any]:
    listed, inner = path
    values = field_values(documents, listed)
    return values if inner is None else field_values(list(map(opened, values)), inner)


def _folded(path: Path) -> tuple[str, ...]:
    listed, inner = path
    return listed, *(part.strip().casefold() for part in (inner or "").split("."))


def _discreet(problem: Problem) -> Problem:
    """A lookup that refuses a parameter may help by naming the documents' fields, which a visitor must not learn."""
    if problem.code is not Code.INVALID_PARAMETER:
        return problem
    details = (detail for start, detail in _DISCREET_DETAILS.items() if problem.detail.startswith(start))
    return Problem(problem.code, next(details, "The query does not fit this collection. A read key is told why."))
