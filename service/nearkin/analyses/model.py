"""A saved model: JSON and arrays, never pickle, so that it outlives every library's versions."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.tfidf import FittedVectorizer
from nearkin.schema.vectorizer import Vectorizer

TOKENIZER_VERSION = 1
"""Rises whenever some text would get other terms than before."""


@dataclass(frozen=True)
class Model:
    about: dict[str, Any]
    """Small, and shown to users. It has `kind`, `text_fields`, `id_field` and `vectorizer`, and may be changed."""
    content: pa.Table
    """One row, which never changes: the vectorizer's terms, and the arrays, flat."""

    @classmethod
    def of(cls, about: dict[str, Any], vectorizer: FittedVectorizer, arrays: dict[str, Array]) -> "Model":
        arrays = {"idf": vectorizer.idf, "mean_length": np.array(vectorizer.mean_length), **arrays}
        columns = {"terms": vectorizer.terms, **{name: pa.array(array.ravel()) for name, array in arrays.items()}}
        row = {name: pa.LargeListArray.from_arrays([0, len(items)], items) for name, items in columns.items()}
        shapes = msgspec.json.encode({name: array.shape for name, array in arrays.items()})
        made_by = {"tokenizer": TOKENIZER_VERSION} | {
            library: version(library)
            for library in ("nearkin", "pystemmer", "simplemma", "stopwordsiso", "scikit-learn")
        }
        about = about | {
            "vectorizer": vectorizer.options.model_dump(),
            "terms": len(vectorizer.terms),
            "made_by": made_by,
        }
        return cls(about, pa.table(row, metadata={"shapes": shapes}))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Writable copies, as kernels want them."""
        shapes = msgspec.json.decode(self.content.schema.metadata[b"shapes"])
        return {
            name: self.content[name][0].values.to_numpy(zero_copy_only=False, writable=True).reshape(shape)
            for name, shape in shapes.items()
        }

    @cached_property
    def vectorizer(self) -> FittedVectorizer:
        options, arrays = Vectorizer.model_validate(self.about["vectorizer"]), self.arrays
        return FittedVectorizer(options, self.content["terms"][0].values, arrays["idf"], float(arrays["mean_length"]))
