"""A collection's settings, and the answers to writes."""

from datetime import datetime
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, model_validator

from nearkin.schema.base import CommaSeparated, FieldName, Name, Parameters
from nearkin.schema.documents import FieldChoice, FileOptions, IdField, TextField
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.filters import Filter
from nearkin.schema.vectorizer import Vectorizer, VectorizerOption

Choice = TypeVar("Choice", bound=FieldChoice)


class _Named(Parameters):
    name: Name


def check_name(name: str) -> str:
    return _Named.parse({"name": name}).name


def _check_public_fields(names: list[str]) -> list[str]:
    if "*" in names:
        raise ValueError("Name each field. With `*`, a field that is added later would become public unnoticed")
    return names


PublicFields = Annotated[
    list[FieldName],
    Field(max_length=1000, description="What a site key may see, filter and sort by, beside the ids."),
    CommaSeparated,
    AfterValidator(_check_public_fields),
]


class CollectionSettings(FieldChoice):
    """A key that is left out keeps its value."""

    vectorizer: VectorizerOption = Vectorizer()
    public_fields: PublicFields = Field([])


class Collection(BaseModel):
    name: str
    documents: int = Field(description="How many it holds.")
    id_field: IdField | None
    text_fields: list[str] | None = Field(description="Null until it is set, or the first upload shows it.")
    public_fields: PublicFields
    vectorizer: Vectorizer
    created_at: datetime
    updated_at: datetime

    def require_id_field(self, id_field: IdField | None) -> None:
        wanted, own = ("id" if field is None else field for field in (id_field, self.id_field))
        if self.documents and wanted != own:
            detail = f"`id_field`: The documents have their ids from {shown(own)}."
            raise Problem(Code.CONFLICT, f"{detail} Leave it out, or upload them anew with `replace_all=true`.")


def with_stored_fields(options: Choice, collection: Collection | None, may_differ: bool = False) -> Choice:
    """For a write: all of a collection's documents are read by the same id and text fields."""
    if collection and options.id_field is not None and not may_differ:
        collection.require_id_field(options.id_field)
    if collection and collection.text_fields:
        options = options.among([field.name for field in TextField.parse_all(collection.text_fields)])
    choice = {}
    for name in FieldChoice.model_fields:
        given, stored = getattr(options, name), getattr(collection, name, None)
        if None not in (given, stored) and given != stored and not may_differ:
            detail = f"`{name}`: The collection's is {shown(stored)}. Leave it out, or change that with a PUT."
            raise Problem(Code.CONFLICT, detail)
        choice[name] = stored if given is None else given
    return options.model_copy(update=choice)


class CollectionList(BaseModel):
    collections: list[Collection]


class WriteOptions(FieldChoice, FileOptions):
    replace_all: bool = Field(False, description="Swaps the collection's whole content at once.")


class Written(BaseModel):
    added: int
    replaced: int
    documents: int = Field(description="How many the collection now holds.")
    ids: list[str | int] | None = Field(None, description="Every document's id, if any was generated.")


class Removal(Parameters):
    ids: list[str | int] | None = None
    filter: Filter | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("Give either `ids` or `filter`")
        if self.filter == {}:
            raise ValueError("An empty `filter` would remove everything. To do that, write [] with `replace_all=true`")
        return self


class Removed(BaseModel):
    deleted: int
    documents: int = Field(description="How many the collection now holds.")
