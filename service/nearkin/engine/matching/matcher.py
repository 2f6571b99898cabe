"""What was learnt from a job's records, in a form that can be saved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.matching.scoring import Parameters
from nearkin.engine.matching.weights import Weights
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Matcher:
    """Decides for other records that have the same fields."""

    terms: pa.Array
    """Those of three records or more. All rarer ones weigh the same, so no email or phone number need be kept."""
    arrays: dict[str, Array]

    @classmethod
    def of(cls, terms: Strings, frequencies: Array, rows: int, parameters: Parameters) -> "Matcher":
        is_common = frequencies > 2
        arrays = {"frequencies": frequencies[is_common], "rows": rows, **parameters._asdict()}
        return cls(terms.arrow().filter(is_common), {name: np.asarray(each) for name, each in arrays.items()})

    @cached_property
    def parameters(self) -> Parameters:
        parameters = Parameters._make(self.arrays[name] for name in Parameters._fields)
        return parameters._replace(shift=float(parameters.shift), prior=float(parameters.prior))

    def weights(self, terms: Strings) -> Weights:
        """Weighs some padded terms by how common they were in the job's records."""
        return Weights.of(
            terms, self._frequencies[self._vocabulary.find(Tokens.whole(terms))], int(self.arrays["rows"])
        )

    @cached_property
    def _frequencies(self) -> Array:
        """An unknown term has the number -1, and so the last of these."""
        return np.append(self.arrays["frequencies"], 0)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary()
        vocabulary.add(Tokens.whole(Strings.of(self.terms).piece()))
        return vocabulary
