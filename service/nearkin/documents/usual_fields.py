"""Whether documents keep their text where a collection or a model does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from nearkin.documents.fields import MISSING, Document, field_values, key_for, near_spelling
from nearkin.documents.headings import Role, role_of
from nearkin.documents.text_column import field_names, free_text_lengths
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown


@dataclass(frozen=True)
class UsualFields:
    """The text fields of a collection or a model, which a request takes unless it names its own."""

    text_fields: list[str]
    known: Callable[[], list[str]] = list
    """The names of the collection's other fields, none of which is a text field under another name."""

    def fit(self, documents: Sequence[Document], not_text: list[str]) -> bool:
        """Any one of the fields will do, but not beside a look-alike of another, whose text would go unread."""
        names = [field.name for field in TextField.parse_all(self.text_fields)]
        if all(field_values(documents, name).count(MISSING) == len(documents) for name in names):
            return False
        if found := self.look_alike(documents, not_text):
            name, other = found
            raise Problem(
                Code.AMBIGUOUS_FIELDS,
                f"{self.describe(name, other)} To read that, give `text_fields={self.renamed(name, other)}`. "
                f"If it is another field, send {shown(name)} as null.",
            )
        return True

    def look_alike(
        self, documents: Sequence[Document], not_text: list[str], by_name_only: bool = False
    ) -> tuple[str, str] | None:
        """A text field that documents lack, and the column that only those have and that seems to take its place."""
        names = [field.name for field in TextField.parse_all(self.text_fields)]
        for name in names:
            values = field_values(documents, name, is_text=name == names[0])
            if MISSING not in values:
                continue
            lacking = [each for each, value in zip(documents, values, strict=True) if value is MISSING]
            having = [each for each, value in zip(documents, values, strict=True) if value is not MISSING]
            explained = [*not_text, *names, *field_names(having)]
            if _look_alike(name, lacking, explained, by_name_only) and (
                other := _look_alike(name, lacking, explained + self.known(), by_name_only)
            ):
                return name, other
        return None

    def describe(self, name: str, other: str) -> str:
        return f"Documents lack the text field {shown(name)}, and have {shown(other)}, which looks like it."

    def renamed(self, name: str, other: str) -> str:
        """The text fields with one in the place of another, as a query string or a command takes them."""
        spellings = [
            other + spelling[len(name) :] if TextField.parse(spelling).name == name else spelling
            for spelling in self.text_fields
        ]
        return msgspec.json.encode(spellings).decode() if "," in "".join(spellings) else ",".join(spellings)


def _look_alike(name: str, documents: Sequence[Document], explained: list[str], by_name_only: bool) -> str | None:
    """By its spelling, by what its heading means, or else by its free text. An author or a town is no missing body."""
    others = [other for other in field_names(documents)[:200] if not key_for(other, explained)]
    if not others:
        return None
    role, lengths = role_of(name), free_text_lengths(documents)
    free = [other for other in others if other in lengths]
    alike = [other for other in free if key_for(other, ["text"]) or (role and role_of(other) is role)]
    if not by_name_only:
        roles = (None,) if role else (None, Role.TITLE, Role.BODY)
        alike += [other for other in free if role_of(other) in roles and (role is not Role.BODY or lengths[other] >= 4)]
    return near_spelling(name, others, closeness=0.8) or next(iter(alike), None)
