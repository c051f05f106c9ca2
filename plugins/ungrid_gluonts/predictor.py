"""Any ungrid model as a GluonTS predictor or estimator."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from gluonts.core import fqname_for, serde
from gluonts.core.component import validated
from gluonts.dataset import DataEntry, Dataset
from gluonts.model.estimator import Estimator
from gluonts.model.predictor import RepresentablePredictor

from ungrid.errors import UngridError, UngridWarning, counted, listed
from ungrid.evaluation.jobs import QUANTILE_LEVELS
from ungrid.evaluation.specs import make_model
from ungrid.evaluation.standalone import fit_on, has_fit
from ungrid.kernels import Floats
from ungrid.models.baselines import Mean
from ungrid.models.protocol import Model, Training
from ungrid.observations.durations import parse_duration
from ungrid.observations.set import ObservationSet
from ungrid.tasks.forecast import Forecast
from ungrid_gluonts.datasets import OBSERVED, TrainingData, check_task
from ungrid_gluonts.forecast import UngridForecast
from ungrid_gluonts.requests import CellRequest, WindowRequest, observations_of

_MODEL_FOLDER = "ungrid-model"


class UngridPredictor(RepresentablePredictor):
    """Any ungrid model. On `to_test_data`'s entries it sees the real observations, not the cells.

    Args:
        model: A name such as "locf" or "gru-d(epochs=20)", or a class: it is fitted on the training
            part of the test data that it is given, as in `ungrid.evaluate`. Or an object or a
            function, which is used as it is; `UngridEstimator` trains one.
        task: The `Forecast` that the test data were cut for.
        levels: The quantile levels to ask the model for.
        prediction_length: For datasets that ungrid did not make. By default, the whole horizon.
        training_mean: Each channel's training mean, which stands in for declined predictions.
            `UngridEstimator` sets it, and a predictor that has it is never fitted again.
    """

    @validated()
    def __init__(
        self,
        model: Any,
        task: Any,
        levels: Sequence[float] = QUANTILE_LEVELS,
        prediction_length: int | None = None,
        training_mean: dict[str, float | None] | None = None,
    ) -> None:
        super().__init__(prediction_length=1 if prediction_length is None else prediction_length)
        check_task(task)
        if not all(0 < level < 1 for level in levels):
            raise UngridError(f"Quantile levels must lie between 0 and 1, not {levels}.")
        self.prediction_length = prediction_length
        self.spec, self.task, self.levels = model, task, tuple(sorted(set(levels)))
        self.training_mean = training_mean
        self.model = make_model(model)
        self._training: Training | None = None

    def predict(self, dataset: Dataset, **kwargs: Any) -> Iterator[UngridForecast]:
        for training, group in groupby(dataset, _training_of):
            entries = list(group)
            request: CellRequest | WindowRequest
            if training is None:
                request = CellRequest(entries, self.task, self.prediction_length)
            else:
                _check_same_task(self.task, training)
                request = WindowRequest(entries)
            fallback = self._prepare(training, request.data)
            answer = request.ask(self.model, self.task, self.levels)
            values = answer.point[None]
            if answer.quantiles is not None:
                values = np.vstack([values, answer.quantiles.T])
            declined = np.flatnonzero(~np.isfinite(values).all(axis=0))
            values[:, declined] = fallback[request.channel[declined]]
            if count := int((declined < request.scored).sum()):
                fate = "are NaN" if np.isnan(values).any() else "hold the training mean"
                message = f"The model declined {counted(count, 'prediction')}, which {fate}."
                warnings.warn(message, UngridWarning, stacklevel=2)
            yield from request.forecasts(values, answer.levels)

    def predict_item(self, item: DataEntry) -> UngridForecast:
        return next(self.predict([item]))

    def serialize(self, path: Path) -> None:
        """Write the arguments as JSON and, for a trained model, what its `save` writes."""
        named, kind = isinstance(self.spec, str | type), type(self.model)
        learnt = has_fit(self.model) and (self.training_mean is not None or not named)
        if learnt and hasattr(self.model, "save"):
            self.model.save(Path(path) / _MODEL_FOLDER)
        elif learnt and not (kind is Mean and self.training_mean):
            raise UngridError(
                "This trained model has no save and load, so it cannot be serialised. "
                "A predictor that is given the model's name can be, and trains itself again."
            )
        elif not named and "<" in getattr(self.spec, "__qualname__", "<"):
            raise UngridError(
                "Only a name, a class, a module's function or a model with save and load can be "
                'serialised. Name the model with its parameters, as in "ewma(halflife=2h)".'
            )
        arguments = dict(self.__init_args__)
        if learnt and not named:  # `load` replaces the stand-in.
            arguments["model"] = "locf"
        RepresentablePredictor.serialize(type(self)(**arguments), Path(path))
        if learnt and kind is not Mean:
            (Path(path) / _MODEL_FOLDER / "class.json").write_text(serde.dump_json(kind))

    @classmethod
    def deserialize(cls, path: Path, **kwargs: Any) -> "UngridPredictor":
        predictor = cast(UngridPredictor, super().deserialize(Path(path)))
        folder = Path(path) / _MODEL_FOLDER
        if folder.exists():
            kind = serde.load_json((folder / "class.json").read_text())
            if not (isinstance(kind, type) and issubclass(kind, Model)):
                raise UngridError(f"{folder} does not hold an ungrid model.")
            predictor.spec = predictor.model = kind.load(folder)  # type: ignore[attr-defined]
        elif predictor.training_mean and isinstance(predictor.model, Mean):
            statistics = SimpleNamespace(mean=np.array([*predictor.training_mean.values()], float))
            predictor.model.fit(cast(Training, SimpleNamespace(statistics=statistics)))
        return predictor

    def _prepare(self, training: Training | None, data: ObservationSet) -> Floats:
        """Fit the model if it is given by name, and return each channel's fallback."""
        if self.training_mean is not None:
            if list(self.training_mean) != list(map(str, data.channels)):
                raise UngridError(
                    f"The model was trained on the channels {listed(self.training_mean)}, and "
                    f"these data have {listed(data.channels)}. Train it on such data."
                )
            return np.array(list(self.training_mean.values()), np.float64)
        if isinstance(self.spec, str | type) and training is not self._training:
            model = make_model(self.spec)
            if training is not None:
                model.fit(training)
            self.model, self._training = model, training
        return np.full(len(data.channels), np.nan) if training is None else training.statistics.mean


class UngridEstimator(Estimator):
    """Trains any ungrid model, and gives an `UngridPredictor`, whose arguments it takes.

    An object is trained in place.
    """

    @validated()
    def __init__(
        self,
        model: Any,
        task: Any,
        levels: Sequence[float] = QUANTILE_LEVELS,
        prediction_length: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_task(task)
        self.spec, self.task, self.levels, self.seed = model, task, levels, seed
        self.prediction_length = prediction_length

    def train(
        self, training_data: Dataset, validation_data: Dataset | None = None
    ) -> UngridPredictor:
        """Fit on the observations behind `to_training_data`, or on any other dataset's cells.

        The former bring their validation part; of the latter, a model that needs one gets a fifth.
        """
        if validation_data is not None and not isinstance(training_data, TrainingData):
            raise UngridError("Leave out validation_data: the model holds out its own fifth.")
        model = make_model(self.spec)
        if isinstance(training_data, TrainingData):
            training = training_data.training
            _check_same_task(self.task, training)
            model.fit(training)
        else:
            training = fit_on(model, observations_of(list(training_data)), self.task, self.seed)
        means = zip(training.data.channels, training.statistics.mean.tolist(), strict=True)
        mean = {str(channel): None if np.isnan(value) else value for channel, value in means}
        predictor = UngridPredictor(self.spec, self.task, self.levels, self.prediction_length, mean)
        predictor.model = model
        return predictor


@serde.encode.register(Forecast)
def _encode_task(task: Forecast) -> Any:
    fields = asdict(task)
    for name in ("lookback", "horizon", "stride"):
        if not isinstance(fields[name], str | int | float | None):
            fields[name] = str(parse_duration(fields[name], name))
    return {"__kind__": "instance", "class": fqname_for(Forecast), "kwargs": serde.encode(fields)}


def _training_of(entry: DataEntry) -> Training | None:
    return entry[OBSERVED].training if OBSERVED in entry else None


def _check_same_task(task: Forecast, training: Training) -> None:
    own, theirs = task.cut(training.data), training.train.cut
    for name in ("lookback", "horizon"):
        if getattr(own, name) != getattr(theirs, name):
            length = training.data.clock.describe(getattr(theirs, name))
            raise UngridError(
                f"The model's {name} is {getattr(task, name)}, but the data were cut for {length}. "
                "Give both the same task."
            )
