"""The parameters of clustering, and changes to a saved one."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, StringConstraints, model_validator

from nearkin.schema.base import Name, Parameters
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import ROWS, ModelName, TextJob
from nearkin.schema.limits import Limits
from nearkin.schema.tables import ResultTable
from nearkin.schema.vectorizer import STEMMED_LANGUAGES, STOP_WORD_LANGUAGES

MOST_CLUSTERS = 2000


def _number_or_auto(value: object) -> int | str:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 10:
        value = int(value)  # as a query string has it
    if value == "auto" or (type(value) is int and 1 <= value <= MOST_CLUSTERS):
        return value
    raise ValueError(f'Should be a whole number from 1 to {MOST_CLUSTERS}, or "auto"')


_K = Annotated[int, Field(ge=1, le=MOST_CLUSTERS)] | Literal["auto"]


class ClusterJob(TextJob):
    """Groups the documents by topic."""

    type: Literal["cluster"]
    k: Annotated[int | Literal["auto"], PlainValidator(_number_or_auto, json_schema_input_type=_K)] = Field(
        "auto", description='The number of clusters, or "auto".'
    )
    algorithm: Literal["auto", "topics", "kmeans"] = Field(
        "auto", description="`auto` is `topics`, or `kmeans` under `lsa` or where that fits far better."
    )
    word_forms: str = Field(
        "auto", description='The language in which forms of a word count as one: an ISO code, "auto" or "none".'
    )
    function_words: str = Field(
        "auto", description='The language whose function words count less: an ISO code, "auto" or "none".'
    )
    seed: int = Field(0, ge=0, lt=2**63)
    model: Name | None = Field(None, description="Saves the clustering under this name, to place new documents in it.")
    overwrite: bool = Field(False, description="Replaces a model of that name.")

    tables = (ROWS, ResultTable("clusters", is_telling=True))
    has_breakdown = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, known in (("word_forms", STEMMED_LANGUAGES), ("function_words", STOP_WORD_LANGUAGES)):
            if getattr(self, name) not in {"auto", "none", *known}:
                raise ValueError(f"`{name}` should be auto, none or one of {', '.join(sorted(known))}")
        if self.overwrite and self.model is None:
            raise ValueError("`overwrite` needs a `model` to save under")
        self.check_vectorizer()
        # Whoever says how the vectorizer is to stem, or that it has no stop words, has settled that.
        given, settled = self.vectorizer.model_fields_set, dict[str, Any]()
        if given & {"stem", "lemmatize"}:
            settled["word_forms"] = "none"
        if "stop_words" in given and not self.vectorizer.stop_words:
            settled["function_words"] = "none"
        return self.model_copy(update={name: settled[name] for name in settled.keys() - self.model_fields_set})

    def check_vectorizer(self) -> None:
        """A collection's vectorizer is known only after the parameters have been read."""
        if self.algorithm == "topics" and self.vectorizer.lsa is not None:
            detail = "`algorithm`: `topics` counts words, which `lsa` replaces. Leave one out, or choose `kmeans`."
            raise Problem(Code.INVALID_PARAMETER, detail)
        if self.word_forms not in ("auto", "none") and not self.has_plain_words():
            detail = "`word_forms`: This vectorizer's terms are not whole single words. Leave it out, or use `stem`."
            raise Problem(Code.INVALID_PARAMETER, detail)

    def has_plain_words(self) -> bool:
        options = self.vectorizer
        return options.analyzer == "word" and options.ngram_range == [1, 1] and not (options.stem or options.lemmatize)

    def saves_model(self) -> ModelName | None:
        return None if self.model is None else ModelName(self.model, self.overwrite)

    def check_size(self, documents: int, limits: Limits) -> None:
        if self.k != "auto" and self.k > documents:
            detail = f"`k`: {self.k} clusters need at least {self.k} documents, and there are {documents}. Lower `k`."
            raise Problem(Code.INVALID_PARAMETER, detail)


Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
ClusterNumber = Annotated[str, Field(pattern=r"^(0|[1-9][0-9]{0,8})$")]


class ClusteringChange(Parameters):
    """Merges come first, so `rename` can name their results."""

    merge: list[Annotated[list[int], Field(min_length=2, max_length=MOST_CLUSTERS)]] = Field(
        [],
        max_length=MOST_CLUSTERS,
        description="Groups of clusters. Each becomes one cluster, with the number and the label of its first.",
    )
    rename: dict[ClusterNumber, Label] = Field({}, description="New labels, by cluster number.")
