"""Running GluonTS's models: quietly, repeatably, and for as many steps as are needed."""

import logging
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout

import numpy as np
from gluonts.dataset import DataEntry
from gluonts.model.forecast import Forecast, QuantileForecast
from gluonts.model.predictor import Predictor

from ungrid.errors import UngridError
from ungrid.kernels import Floats

_CHATTY = {
    "lightning.pytorch": logging.WARNING,
    "lightning.fabric": logging.WARNING,
    "gluonts.time_feature.seasonality": logging.ERROR,
}


@contextmanager
def contained() -> Iterator[None]:
    """Keep standard output clean, warn of each thing once, and restore the random generators."""
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.filterwarnings("ignore", module="lightning")
        for name, level in _CHATTY.items():
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        yield
    for one in {str(one.message): one for one in caught}.values():
        warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)


def set_seed(seed: int, entries: Sequence[DataEntry] = ()) -> None:
    """Seed the global generators, which GluonTS draws from, by `seed` and these entries alone."""
    seed %= 2**32
    for entry in entries:
        seed = zlib.crc32(entry["target"].tobytes(), seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        # torch.manual_seed records a stack trace for each absent device, which is slow.
        (torch if torch.cuda.is_available() else torch.default_generator).manual_seed(seed)


def forecast_steps(
    predictor: Predictor, entries: Sequence[DataEntry], steps: int, levels: tuple[float, ...]
) -> Floats:
    """An array of (entries, steps, [channels,] 1 + levels): the mean and then the quantiles.

    A predictor whose `prediction_length` is too short goes on from its own means.
    """
    if getattr(predictor, "lead_time", 0):
        raise UngridError("A lead_time leaves the start of the horizon without a forecast.")
    parts: list[Floats] = []
    while True:
        forecasts = [_columns(one, levels) for one in predictor.predict([*map(dict, entries)])]
        if len(forecasts) != len(entries) or not len(forecasts[0]):
            raise UngridError(f"The predictor gave no forecast for some of {len(entries)} series.")
        parts.append(np.array(forecasts, np.float64))
        if sum(part.shape[1] for part in parts) >= steps:
            return np.concatenate(parts, axis=1)[:, :steps]
        entries = [
            {**entry, "target": np.hstack([entry["target"], mean.T], dtype=entry["target"].dtype)}
            for entry, mean in zip(entries, parts[-1][..., 0], strict=True)
        ]


def _columns(forecast: Forecast, levels: tuple[float, ...]) -> Floats:
    mean = np.asarray(forecast.mean)
    if not levels:
        return mean[..., None]
    # Such a forecast answers NaN for any level, which would read as declining.
    if isinstance(forecast, QuantileForecast) and len({*forecast.forecast_keys} - {"mean"}) < 2:
        return np.repeat(mean[..., None], 1 + len(levels), axis=-1)
    return np.stack([mean, *(forecast.quantile(level) for level in levels)], axis=-1)
