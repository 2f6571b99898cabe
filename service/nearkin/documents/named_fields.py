"""Catches a field's name that was mistyped: some document must have each field that a request names."""

from nearkin.documents.fields import MISSING, Document, field_values
from nearkin.documents.text_column import field_names, listed
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem


class NamedFields:
    def __init__(self, choice: FieldChoice) -> None:
        self.unseen = set(choice.field_names())
        self._options = {field: option for option, field in choice.other_fields().items()}
        self._options[choice.id_field or ""] = "id_field"
        self._found: list[str] = []

    def look_in(self, documents: list[Document], text_field: str = "") -> None:
        """A document that is a string has the `text_field`."""
        for name in list(self.unseen):
            if field_values(documents, name, is_text=name == text_field).count(MISSING) < len(documents):
                self.unseen.remove(name)
        if self.unseen and not self._found:
            self._found = field_names(documents)

    def require_all(self) -> None:
        if self.unseen:
            option = self._options.get(min(self.unseen), "text_fields")
            detail = f"No document has {listed(sorted(self.unseen))}. Their fields are {listed(self._found)}."
            raise Problem(Code.INVALID_PARAMETER, f"`{option}`: {detail}")
