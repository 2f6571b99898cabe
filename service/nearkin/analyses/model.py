"""A saved model: JSON and arrays, never pickle, so that it outlives every library's versions."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.matching.matcher import Matcher
from nearkin.engine.tfidf import FittedVectorizer
from nearkin.schema.vectorizer import Vectorizer

TOKENIZER_VERSION = 1
"""Rises whenever some text would get other terms than before."""
MATCHER = "matcher"
"""The kind of model that a match job saves. It predicts nothing, and has no vectorizer."""


@dataclass(frozen=True)
class Model:
    about: dict[str, Any]
    """Small, shown to users, and may be changed. All but a matcher have `text_fields` and a `vectorizer`."""
    content: pa.Table
    """One row, which never changes: the terms, and the arrays, flat."""

    @classmethod
    def of(cls, about: dict[str, Any], vectorizer: FittedVectorizer, arrays: dict[str, Array]) -> "Model":
        arrays = {"idf": vectorizer.idf, "mean_length": np.array(vectorizer.mean_length), **arrays}
        return cls.of_terms(about | {"vectorizer": vectorizer.options.model_dump()}, vectorizer.terms, arrays)

    @classmethod
    def of_terms(cls, about: dict[str, Any], terms: pa.Array, arrays: dict[str, Array]) -> "Model":
        assert "terms" not in arrays
        columns = {"terms": terms, **{name: pa.array(array.ravel()) for name, array in arrays.items()}}
        row = {name: pa.LargeListArray.from_arrays([0, len(items)], items) for name, items in columns.items()}
        shapes = msgspec.json.encode({name: array.shape for name, array in arrays.items()})
        made_by = {"tokenizer": TOKENIZER_VERSION} | {
            library: version(library)
            for library in ("nearkin", "pystemmer", "simplemma", "stopwordsiso", "scikit-learn")
        }
        return cls(about | {"terms": len(terms), "made_by": made_by}, pa.table(row, metadata={"shapes": shapes}))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Writable copies, as kernels want them."""
        shapes = msgspec.json.decode(self.content.schema.metadata[b"shapes"])
        return {
            name: self.content[name][0].values.to_numpy(zero_copy_only=False, writable=True).reshape(shape)
            for name, shape in shapes.items()
        }

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.content["terms"][0].values, self.arrays)

    @cached_property
    def vectorizer(self) -> FittedVectorizer:
        options, arrays = Vectorizer.model_validate(self.about["vectorizer"]), self.arrays
        return FittedVectorizer(options, self.content["terms"][0].values, arrays["idf"], float(arrays["mean_length"]))
