"""A GluonTS predictor as an ungrid model: it gets each context on a grid, and learns nothing."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gluonts.dataset import DataEntry
from gluonts.model.predictor import Predictor
from gluonts.time_feature import get_seasonality

from ungrid.errors import UngridError, UngridWarning, counted
from ungrid.evaluation.jobs import describe_failure
from ungrid.models.calendar_grid import CalendarGrid
from ungrid.models.gridded import Gridded, GridOptions, predict_on_grid
from ungrid.models.protocol import Model, Training
from ungrid.observations.durations import Duration
from ungrid.tasks.batch import Batch, Prediction
from ungrid_gluonts.classes import check_parameters, is_stock, plain_values, takes
from ungrid_gluonts.periods import Calendar
from ungrid_gluonts.running import contained, forecast_steps, set_seed

_SUPPLIED = ("prediction_length", "freq", "season_length")


class PredictorModel(Model):
    """A predictor's class, which is built for each horizon and frequency, or a finished object.

    Args:
        step: By default each series' own pace. A trained network gets `to_test_data`'s step.
        shared: Whether all channels of a window get the same grid.
        fill: By default "linear", which keeps a trend exact; "none" for a trained network.
    """

    def __init__(
        self,
        predictor: Any,
        /,
        step: Duration | Mapping[str, Duration] | None = None,
        shared: bool = False,
        fill: str | None = None,
        **parameters: Any,
    ) -> None:
        self.given = None if isinstance(predictor, type) else predictor
        self.kind: Any = predictor if self.given is None else type(predictor)
        if self.given is None:
            check_parameters(self.kind, parameters, _SUPPLIED)
        elif parameters:
            raise UngridError("A finished predictor takes only step, shared and fill.")
        networks = sys.modules.get("gluonts.torch.model.predictor")
        self.is_network = networks is not None and issubclass(self.kind, networks.PyTorchPredictor)
        fill = fill or ("none" if self.is_network else "linear")
        self.options = self._fitted_options = GridOptions(step, shared, fill)
        self.parameters, self.seed = parameters, 0
        self.independent_windows = is_stock(self.kind)
        self._built: dict[tuple[Any, ...], Predictor] = {}
        self._has_answered = False

    def fit(self, training: Training) -> None:
        self.seed, self._has_answered = training.seed, False
        if self.is_network and self.options.step is None:
            step = training.data.clock.duration(CalendarGrid.of(training).step)
            self._fitted_options = replace(self.options, step=step)

    def predict(self, batch: Batch) -> Prediction:
        errors: list[Exception] = []
        with contained():
            answer = predict_on_grid(
                batch, self._fitted_options, lambda part: self._on_grid(part, errors)
            )
        self._has_answered |= bool(np.isfinite(answer.point).any())
        if errors and not self._has_answered:
            raise errors[0]
        if errors:
            warnings.warn(
                f"{self.kind.__name__} failed on {counted(len(errors), 'context')}, where it is "
                f"scored at the training mean. The first error: {describe_failure(errors[0])}",
                UngridWarning,
                stacklevel=2,
            )
        return answer

    def describe(self) -> dict[str, Any]:
        options = self._fitted_options
        if self.given is None:
            supplied = [name for name in _SUPPLIED if name in takes(self.kind)]
            parameters = dict.fromkeys(supplied, "from each grid") | self.parameters
        else:
            parameters = {} if self.is_network else getattr(self.given, "__init_args__", {})
            parameters = {**parameters, "prediction_length": self.given.prediction_length}
        return {
            "class": self.kind.__name__,
            "parameters": plain_values(parameters),
            "step": "each series' own pace" if options.step is None else str(options.step),
            "shared": options.shared,
            "fill": options.fill,
            "seed": self.seed,
        }

    def _on_grid(self, gridded: Gridded, errors: list[Exception]) -> Prediction:
        batch, grid, offsets = gridded.batch, gridded.grid, gridded.ahead_offsets
        columns = np.full((offsets[-1], 1 + len(batch.levels)), np.nan)
        # A stock predictor is seeded for each series, so that no batch sways its samples. Any
        # other gets all series of one length and step at once.
        calls: dict[tuple[Any, ...], dict[int, DataEntry]] = defaultdict(dict)
        names = batch.channels.astype(str).tolist()
        for series, (cells, ahead) in enumerate(gridded.series()):
            if ahead == 0 or batch.query_offsets[series] == batch.query_offsets[series + 1]:
                continue
            calendar = Calendar.of(batch.clock, grid.step[series], self.parameters.get("freq"))
            window = batch.window[series]
            calls[calendar, ahead, series if self.independent_windows else None][series] = {
                "item_id": f"{batch.sample[window]}/{names[batch.channel[series]]}",
                "start": calendar.period(batch.cutoff[window], grid.last[series], 1 - len(cells)),
                "target": cells.astype(np.float32) if self.is_network else cells,
            }
        for (calendar, ahead, _), entries in calls.items():
            predictor = self._predictor(calendar, ahead, batch.lookback)
            set_seed(self.seed, [*entries.values()])
            try:
                answers = forecast_steps(predictor, [*entries.values()], ahead, batch.levels)
                for series, answer in zip(entries, answers, strict=True):
                    columns[offsets[series] : offsets[series + 1]] = answer
                if not np.isfinite(answers[..., 0]).any():
                    raise UngridError("Its forecasts are all NaN.")
            except Exception as error:
                errors += [error] * len(entries)
        return Prediction(columns[:, 0], columns[:, 1:] if batch.levels else None, batch.levels)

    def _predictor(self, calendar: Calendar, ahead: int, lookback: float) -> Predictor:
        if self.given is not None:
            return self.given
        key = calendar, ahead, lookback
        if key not in self._built:
            season = get_seasonality(calendar.freq)
            supplied = ahead, calendar.freq, season if season * calendar.step <= lookback else 1
            taken = takes(self.kind)
            defaults = {n: v for n, v in zip(_SUPPLIED, supplied, strict=True) if n in taken}
            self._built[key] = self.kind(**defaults | self.parameters)
        return self._built[key]
