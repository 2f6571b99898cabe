"""A collection's settings, and the answers to writes."""

from datetime import datetime

from pydantic import BaseModel, Field

from nearkin.schema.base import Name, Parameters
from nearkin.schema.documents import FieldChoice, FileOptions
from nearkin.schema.vectorizer import Vectorizer, VectorizerOption


class _Named(Parameters):
    name: Name


def check_name(name: str) -> str:
    return _Named.parse({"name": name}).name


class CollectionSettings(FieldChoice):
    """A key that is left out keeps its value."""

    vectorizer: VectorizerOption = Vectorizer()


class Collection(BaseModel):
    name: str
    documents: int = Field(description="How many it holds.")
    id_field: str | None
    text_fields: list[str] | None = Field(description="Null until it is set, or the first upload shows it.")
    vectorizer: Vectorizer
    created_at: datetime
    updated_at: datetime


class CollectionList(BaseModel):
    collections: list[Collection]


class WriteOptions(FieldChoice, FileOptions):
    replace_all: bool = Field(False, description="Swaps the collection's whole content at once.")


class Written(BaseModel):
    added: int
    replaced: int
    documents: int = Field(description="How many the collection now holds.")
    ids: list[str | int] | None = Field(None, description="Every document's id, if any was generated.")
