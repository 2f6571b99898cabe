"""How text becomes a vector: the presets, and the options that override them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from nearkin.schema.base import CommaSeparated, JsonText, Parameters

Tf = Literal["count", "relative", "binary", "log", "augmented", "bm25"]
Idf = Literal["smooth", "unsmoothed", "plain", "inverse", "bm25", "none", "content"]
Strip = Literal["html", "markup", "urls", "tracking", "numbers", "emoji", "particles", "hyphens", "apostrophes"]

_SPELLING: list[Strip] = ["markup", "tracking", "particles", "hyphens", "apostrophes"]
PRESETS: dict[str, dict[str, Any]] = {
    "default": {"strip": _SPELLING, "strip_accents": "auto", "tf": "log", "idf": "content", "norm": "l2"},
    "sklearn": {"strip": [], "strip_accents": None, "tf": "count", "idf": "smooth", "norm": "l2"},
    "textbook": {"strip": [], "strip_accents": None, "tf": "relative", "idf": "plain", "norm": None},
}
TF_CONSTANTS = {"augment": ("augmented", 0.5), "k1": ("bm25", 1.5), "b": ("bm25", 0.75)}
"""For each constant, the tf that has it, and its default."""

STEMMED_LANGUAGES = frozenset(
    "ar ca cs da de el en eo es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr st sv ta tr yi".split()  # noqa: SIM905
)
LEMMATIZED_LANGUAGES = frozenset(
    """ar bg ca cs cy da de el en eo es et fa fi fr ga gd gl gv he hi hu hy id is it ka la lb lt lv mk ml ms
    nb nl nn pl pt ro ru se sk sl sq sv sw tl tr uk""".split()  # noqa: SIM905
)
STOP_WORD_LANGUAGES = frozenset(
    """af ar bg bn br ca cs da de el en eo es et eu fa fi fr ga gl gu ha he hi hr hu hy id it ja ko ku la lt lv
    mr ms nl no pl pt ro ru sk sl so st sv sw th tl tr uk ur vi yo zh zu""".split()  # noqa: SIM905
)


def _count_or_share(value: object) -> int | float:
    if (type(value) is int and 1 <= value < 2**31) or (type(value) is float and 0 <= value <= 1):
        return value
    raise ValueError("Should be a number of documents (an integer from 1) or a share of them (0.0 to 1.0)")


DocumentFrequency = Annotated[int | float, PlainValidator(_count_or_share, json_schema_input_type=int | float)]
Word = Annotated[str, Field(max_length=200)]
Words = Annotated[list[Word], Field(max_length=100_000)]
GramLength = Annotated[int, Field(ge=1, le=10)]


class Vectorizer(Parameters):
    """`preset` sets the defaults, and any other key overrides one of them."""

    preset: Literal["default", "sklearn", "textbook"] = "default"

    strip: Annotated[list[Strip], CommaSeparated] = Field(_SPELLING)
    lowercase: bool = True
    strip_accents: Literal["auto", "unicode", "ascii"] | None = "auto"
    analyzer: Literal["word", "char", "char_wb"] = "word"
    language: str | None = Field(None, description="An ISO 639-1 code, for `stem` and `lemmatize`.")
    stem: bool = False
    lemmatize: bool = False
    stop_words: str | Words | None = Field(None, description='"english", an ISO 639-1 code, or a list.')
    synonyms: list[Words] | dict[Word, Word | Words] | None = Field(
        None, description="Groups of words or phrases that count as the first of their group."
    )
    ngram_range: list[GramLength] = Field([1, 1], min_length=2, max_length=2)

    min_df: DocumentFrequency = 1
    max_df: DocumentFrequency = 1.0
    max_features: int | None = Field(None, ge=1, lt=2**31)

    tf: Tf = "log"
    sublinear_tf: bool = Field(True, description="scikit-learn's name for `tf: log`.")
    augment: float | None = Field(None, ge=0, le=1)
    k1: float | None = Field(None, ge=0, le=1000)
    b: float | None = Field(None, ge=0, le=1)
    idf: Idf = "content"
    norm: Literal["l2", "l1"] | None = "l2"
    lsa: int | None = Field(None, ge=1, le=1000, description="Reduces the vectors to this many dimensions.")

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = PRESETS.get(str(given.get("preset")), PRESETS["default"]) | given
        if "tf" not in given and given.get("sublinear_tf") is True:
            values["tf"] = "log"
        if "tf" not in given and given.get("sublinear_tf") is False and values["tf"] == "log":
            values["tf"] = "count"
        values.setdefault("sublinear_tf", values["tf"] == "log")
        for name, (tf, default) in TF_CONSTANTS.items():
            if values["tf"] == tf and values.get(name) is None:
                values[name] = default
        if values.get("language") is None and (values.get("stem") or values.get("lemmatize")):
            stop_words = str(values.get("stop_words"))
            values["language"] = stop_words if stop_words in STOP_WORD_LANGUAGES else "en"
        return values

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.sublinear_tf != (self.tf == "log"):
            raise ValueError(f"`sublinear_tf` contradicts `tf: {self.tf}`. Give only one of them")
        for name, (tf, _) in TF_CONSTANTS.items():
            if getattr(self, name) is not None and self.tf != tf:
                raise ValueError(f"`{name}` belongs to `tf: {tf}`, and contradicts `tf: {self.tf}`")
        if type(self.min_df) is type(self.max_df) and self.min_df > self.max_df:
            raise ValueError("`min_df` is above `max_df`, so no term could be kept")
        return self

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if self.ngram_range[0] > self.ngram_range[1]:
            raise ValueError("`ngram_range` should give the shortest length first")
        if self.stem and self.lemmatize:
            raise ValueError("`stem` contradicts `lemmatize`. Choose one")
        # scikit-learn lets stop words pass beside a character analyzer, so its preset does, with a warning.
        for name in ("stem", "lemmatize", "synonyms", *["stop_words"] * (self.preset != "sklearn")):
            if self.analyzer != "word" and getattr(self, name):
                raise ValueError(f"`{name}` works on words, and contradicts `analyzer: {self.analyzer}`")
        if isinstance(self.stop_words, str):
            _require_language("stop_words", self.stop_words, STOP_WORD_LANGUAGES | {"english"})
        if self.stem:
            _require_language("language", self.language, STEMMED_LANGUAGES)
        elif self.lemmatize:
            _require_language("language", self.language, LEMMATIZED_LANGUAGES)
        elif self.language is not None:
            _require_language("language", self.language, STEMMED_LANGUAGES | LEMMATIZED_LANGUAGES | STOP_WORD_LANGUAGES)
        return self

    def synonym_groups(self) -> list[list[str]]:
        """Each group's first member stands for all of them."""
        if not isinstance(self.synonyms, dict):
            return [group for group in self.synonyms or [] if group]
        return [
            [others, word] if isinstance(others, str) else [word, *others] for word, others in self.synonyms.items()
        ]

    def verifies(self, asked: bool | None) -> bool:
        """Settles `verify`. The `sklearn` preset gives what a script would, which is the plain threshold."""
        return self.preset != "sklearn" if asked is None else asked

    def warnings(self) -> list[str]:
        found = []
        if type(self.max_df) is int and self.max_df == 1:
            found.append("`max_df: 1` keeps only terms that are in one document. To keep all terms, write 1.0.")
        if self.analyzer != "word" and self.stop_words:
            found.append(f"`stop_words` has no effect under `analyzer: {self.analyzer}`, as in scikit-learn.")
        return found


def _require_language(option: str, language: str | None, known: frozenset[str]) -> None:
    if language not in known:
        raise ValueError(f"`{option}` should here be one of {', '.join(sorted(known))}")


VectorizerOption = Annotated[Vectorizer, JsonText]


class AnalyzeRequest(Parameters):
    text: str = Field(max_length=1_000_000)
    vectorizer: VectorizerOption = Vectorizer()
