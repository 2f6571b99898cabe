"""The parameters of training and predicting, and what the service says about a saved model."""

from datetime import datetime
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from nearkin.schema.base import CommaSeparated, FieldName, JsonText, Name, Parameters
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem, invalid_parameters, shown
from nearkin.schema.jobs import ROWS, ModelName, TextJob
from nearkin.schema.limits import Limits
from nearkin.schema.tables import ResultTable
from nearkin.schema.vectorizer import TF_CONSTANTS, Vectorizer

Task = Literal["regression", "classification"]
Algorithm = Literal["ridge", "linear", "logistic", "naive_bayes", "linear_svm"]
Metric = Literal["mae", "mse", "r2", "accuracy", "macro_f1"]
ClassWeight = Literal["balanced"] | None
Choosable = Literal["analyzer", "ngram_range", "min_df", "max_features"]
Alpha = Annotated[float, Field(ge=0, le=1e12)]
Grid = dict[str, list[Any]]

MOST_VALUES = 10_000
FEWEST_DOCUMENTS = 3
SMALLEST_ALPHA = 1e-10
ALPHAS = {"ridge": 1.0, "linear": 0.0, "logistic": 0.05, "naive_bayes": 0.1, "linear_svm": 1.0}
"""Each algorithm's default. scikit-learn's is 1 for all that have one."""

_REGRESSION = frozenset({"regression", "ridge", "linear", "mae", "mse", "r2"})
_SKLEARN_METRICS = {"neg_mean_absolute_error": "mae", "neg_mean_squared_error": "mse", "f1_macro": "macro_f1"}


class Recipe(NamedTuple):
    """All that one fit needs to know."""

    vectorizer: Vectorizer
    algorithm: Algorithm
    alpha: float
    class_weight: ClassWeight


class _Estimator(Parameters):
    algorithm: Algorithm | None = None
    alpha: Alpha | None = None
    class_weight: ClassWeight = None


def _check_tune(tune: object) -> bool | Grid | list[Grid]:
    if isinstance(tune, bool):
        return tune
    grids: list[Any] = tune if isinstance(tune, list) else [tune]
    if not grids or not all(isinstance(grid, dict) and grid for grid in grids):
        raise ValueError('Should be true, a grid such as {"min_df": [1, 2], "alpha": [0.1, 1]}, or a list of grids')
    options = [(name, values) for grid in grids for name, values in grid.items()]
    known = [name for name in (*_Estimator.model_fields, *Vectorizer.model_fields) if name != "preset"]
    for name, values in options:
        if name not in known:
            raise ValueError(f"{shown(name)} cannot be tuned. These can: {', '.join(known)}")
        if not isinstance(values, list) or not values:
            raise ValueError(f"`{name}` should have a list of the values to try")
    if sum(len(values) for _, values in options) > MOST_VALUES:
        raise ValueError(f"The grid lists more than {MOST_VALUES:,} values. Try fewer")
    for name, values in options:
        for value in values:
            _check_value(name, value)
    return grids if isinstance(tune, list) else grids[0]


def _check_value(name: str, value: object) -> None:
    """A value that no trial could use is refused. Values that only contradict each other fail their own trials."""
    try:
        (_Estimator if name in _Estimator.model_fields else Vectorizer).model_validate({name: value}, strict=True)
    except ValidationError as error:
        if error.errors()[0]["loc"]:
            raise ValueError(f"{shown(value)} cannot be tried. {invalid_parameters(error).detail}") from None


Tune = Annotated[
    bool | Grid | list[Grid], PlainValidator(_check_tune, json_schema_input_type=bool | Grid | list[Grid]), JsonText
]
Scoring = Annotated[Metric, BeforeValidator(lambda name: _SKLEARN_METRICS.get(str(name), name))]


class TrainJob(TextJob):
    """Learns to predict a field from the text, and measures how well."""

    type: Literal["train"]
    target: FieldName = Field(description="The field to predict: numbers, or labels.")
    model: Name | None = Field(None, description="Saves the model under this name.")
    overwrite: bool = Field(False, description="Replaces a saved model of that name.")
    task: Task | None = Field(None, description="By default inferred from the target.")
    algorithm: Algorithm | None = Field(None, description="By default `ridge` or `linear_svm`.")
    alpha: Alpha | None = Field(None, description="The penalty (1 / C), or the smoothing of `naive_bayes`.")
    class_weight: ClassWeight = Field(None, description="`balanced` makes each class count as much as any other.")
    test_size: float = Field(0.2, gt=0, lt=1, description="The share of the documents that is held out for metrics.")
    cv: int = Field(3, ge=2, le=20, description="Into how many folds the other documents are cut.")
    scoring: Scoring | None = Field(None, description="What tuning goes by. By default `mae` or `accuracy`.")
    seed: int = Field(0, ge=0, lt=2**63, description="Decides the split and the folds.")
    tune: Tune = Field(False, description="true, or a grid of the vectorizer's options and the algorithm's.")
    auto: Annotated[list[Choosable], CommaSeparated] | None = Field(
        None, description="The vectorizer's options to choose from the data. By default, those that are not given."
    )

    tables = (ROWS, *map(ResultTable, ("trials", "terms", "mistakes", "classes")))

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        tasks = self._implied_tasks()
        if len(set(tasks.values())) > 1:
            found = " and ".join(f"{setting} is for {task}" for setting, task in tasks.items())
            raise ValueError(f"These contradict each other: {found}")
        if self.overwrite and not self.model:
            raise ValueError("`overwrite` needs a `model` to save under")
        tunes_alpha = any("alpha" in grid and "algorithm" not in grid for grid in self.grids())
        if self.algorithm == "linear" and (self.alpha or tunes_alpha):
            raise ValueError("`alpha` contradicts `algorithm: linear`, which has no penalty. Use `ridge`")
        if self.algorithm and not self.tune:
            self.recipe({})
        if self.auto is not None:
            return self
        # Once the parameters are stored, every option looks as if it had been given.
        given = self.vectorizer.model_fields_set
        return self.model_copy(update={"auto": [name for name in get_args(Choosable) if name not in given]})

    def effort(self) -> int:
        return (self.cv + 2) * (self._grid_size() or (30 if self.tune else 1))

    def implied_task(self) -> Task | None:
        return next(iter(self._implied_tasks().values()), None)

    def grids(self) -> list[Grid]:
        return [] if isinstance(self.tune, bool) else self.tune if isinstance(self.tune, list) else [self.tune]

    def trials(self) -> list[dict[str, Any]]:
        return [dict(zip(grid, values, strict=True)) for grid in self.grids() for values in product(*grid.values())]

    def recipe(self, trial: dict[str, Any]) -> Recipe:
        """The job's settings, with a trial's in their place. Raises a `Problem` if they contradict each other."""
        algorithm = trial.get("algorithm") or self.algorithm
        assert algorithm
        vectorizer = _overridden(
            self.vectorizer, {name: trial[name] for name in trial.keys() - _Estimator.model_fields}
        )
        alpha = trial.get("alpha", self.alpha)
        if alpha is None or algorithm == "linear":
            alpha = self.default_alpha(algorithm)
        if alpha < SMALLEST_ALPHA and algorithm not in _REGRESSION:
            raise Problem(Code.INVALID_PARAMETER, f"`alpha`: `{algorithm}` needs at least {SMALLEST_ALPHA}.")
        if algorithm == "naive_bayes" and vectorizer.lsa:
            detail = "`lsa` gives negative values, and contradicts `algorithm: naive_bayes`. Leave one of them out."
            raise Problem(Code.INVALID_PARAMETER, detail)
        return Recipe(vectorizer, algorithm, float(alpha), trial.get("class_weight", self.class_weight))

    def default_alpha(self, algorithm: Algorithm) -> float:
        return 1.0 if self.vectorizer.preset == "sklearn" and algorithm != "linear" else ALPHAS[algorithm]

    def other_fields(self) -> dict[str, str]:
        return {"target": self.target}

    def saves_model(self) -> ModelName | None:
        return ModelName(self.model, self.overwrite) if self.model else None

    def check_size(self, documents: int, limits: Limits) -> None:
        if self._grid_size() > limits.max_trials:
            detail = f"`tune`: The grid passes the limit of {limits.max_trials:,} trials (NEARKIN_MAX_TRIALS)."
            raise Problem(Code.INVALID_PARAMETER, f"{detail} Try fewer values.")
        if documents < FEWEST_DOCUMENTS:
            detail = f"Training and testing need at least {FEWEST_DOCUMENTS} documents, and there are {documents}."
            raise Problem(Code.INVALID_PARAMETER, f"`documents`: {detail}")

    def _grid_size(self) -> int:
        return sum(prod(map(len, grid.values())) for grid in self.grids())

    def _implied_tasks(self) -> dict[str, Task]:
        names = ("task", "algorithm", "scoring", "class_weight")
        settings = [(name, getattr(self, name)) for name in names]
        settings += [(name, value) for grid in self.grids() for name in names for value in grid.get(name, [])]
        return {
            f"`{name}: {value}`": "regression" if value in _REGRESSION else "classification"
            for name, value in settings
            if value
        }


def _overridden(vectorizer: Vectorizer, changes: dict[str, Any]) -> Vectorizer:
    """What followed from the old `tf` does not contradict a new one."""
    if not changes:
        return vectorizer
    values = vectorizer.model_dump(exclude={"sublinear_tf"})
    if "sublinear_tf" in changes and changes["sublinear_tf"] != vectorizer.sublinear_tf:
        values["tf"] = "log" if changes["sublinear_tf"] else "count"
    tf = changes.get("tf", values["tf"])
    values |= {name: None for name, (own_tf, _) in TF_CONSTANTS.items() if own_tf != tf}
    return Vectorizer.parse(values | changes)


class Prediction(FieldChoice):
    top_classes: int = Field(100, ge=0, le=10_000, description="How many classes `probabilities` has, at most.")


class PredictJob(TextJob, Prediction):
    """What a saved model predicts for each document."""

    type: Literal["predict"]
    model: Name

    def reads_model(self) -> str:
        return self.model


class PredictRequest(Prediction):
    documents: list[str | dict[str, Any] | None]


class Predictions(BaseModel):
    rows: list[dict[str, Any]] = Field(description="`{id, prediction}` for each document, in order.")
    warnings: list[str] = Field([], description="Left out if there are none.")


class SavedModel(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    kind: str = Field(description="`regression`, `classification`, `clusters` or `matcher`.")
    text_fields: list[str] | None = None
    vectorizer: Vectorizer | None = Field(None, description="A matcher has `compare` and `fields` instead.")
    terms: int
    job: str = Field(description="The job that made it.")
    created_at: datetime


class ModelList(BaseModel):
    models: list[SavedModel]
