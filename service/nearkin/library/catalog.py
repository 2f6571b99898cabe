"""What a job with no service can name: model files, and an earlier result."""

from collections.abc import Callable

from nearkin.analyses.model import Model
from nearkin.documents.preparation import StoredDocuments
from nearkin.documents.results import Results
from nearkin.library import model_files
from nearkin.schema.errors import Code, Problem
from nearkin.usecases.catalog import About, EarlierJob


class FileCatalog:
    def __init__(self, earlier: Results | None = None) -> None:
        self._earlier = earlier

    def collection(self, name: str) -> StoredDocuments:
        raise Problem(Code.INVALID_PARAMETER, "`collection`: It needs a service.")

    def job(self, id: str) -> EarlierJob:
        assert self._earlier
        pieces = self._earlier.documents.pieces
        return EarlierJob(self._earlier.job, sum(map(len, pieces())), pieces, pieces)

    def has_model(self, name: str) -> bool:
        return model_files.model_path(name).exists()

    def describe_model(self, name: str) -> About:
        return model_files.described(name)

    def load_model(self, name: str) -> Model:
        return Model(*model_files.read_model(name))

    def change_model(self, name: str, change: Callable[[About], About]) -> About:
        about, content = model_files.read_model(name)
        model_files.save_model(name, change(about), content)
        return self.describe_model(name)
