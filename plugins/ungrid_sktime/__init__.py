"""ungrid for sktime: metrics, a splitter and forecasters that work in real time, not in rows."""

from typing import TYPE_CHECKING

from ungrid.lazy import lazy_exports

if TYPE_CHECKING:
    from ungrid_sktime.forecaster import UngridForecaster
    from ungrid_sktime.frames import to_panel
    from ungrid_sktime.metric import UngridMetric
    from ungrid_sktime.named_metrics import CAE, CSE, GSE, IAE, ISE
    from ungrid_sktime.on_grid import OnGrid
    from ungrid_sktime.splitter import DurationSplitter

__all__ = [
    "CAE",
    "CSE",
    "GSE",
    "IAE",
    "ISE",
    "DurationSplitter",
    "OnGrid",
    "UngridForecaster",
    "UngridMetric",
    "to_panel",
]

__getattr__ = lazy_exports(
    __name__,
    {
        **dict.fromkeys(["CAE", "CSE", "GSE", "IAE", "ISE"], "named_metrics"),
        "DurationSplitter": "splitter",
        "OnGrid": "on_grid",
        "UngridForecaster": "forecaster",
        "UngridMetric": "metric",
        "to_panel": "frames",
    },
    extra="sktime",
)


def __dir__() -> list[str]:
    return __all__
