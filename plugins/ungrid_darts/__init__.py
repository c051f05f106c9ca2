"""ungrid for Darts: backtests on irregular data, scored at the real observations."""

from typing import TYPE_CHECKING

from ungrid.lazy import lazy_exports

if TYPE_CHECKING:
    from ungrid_darts.convert import to_timeseries
    from ungrid_darts.metrics import cae, cse, gse, iae, ise, mae, metric, mse
    from ungrid_darts.model import UngridModel
    from ungrid_darts.record import observations

__all__ = [
    "UngridModel",
    "cae",
    "cse",
    "gse",
    "iae",
    "ise",
    "mae",
    "metric",
    "mse",
    "observations",
    "to_timeseries",
]

__getattr__ = lazy_exports(
    __name__,
    dict.fromkeys(__all__, "metrics")
    | {"UngridModel": "model", "observations": "record", "to_timeseries": "convert"},
    extra="darts",
)


def __dir__() -> list[str]:
    return __all__
