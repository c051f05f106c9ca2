"""Which forecaster is really better on irregularly sampled data."""

from typing import TYPE_CHECKING

from ungrid.errors import UngridError, UngridWarning
from ungrid.lazy import lazy_exports

if TYPE_CHECKING:
    from ungrid.evaluation.evaluate import evaluate
    from ungrid.evaluation.result import Result
    from ungrid.evaluation.score import score
    from ungrid.hookspecs import Entry, hookimpl
    from ungrid.models.protocol import Model, Training
    from ungrid.observations.set import ObservationSet
    from ungrid.progress import show_progress
    from ungrid.sources import read
    from ungrid.studies.continual.study import boundary_sensitivity, continual
    from ungrid.studies.profile import profile
    from ungrid.studies.regrid import regrid
    from ungrid.tasks.batch import Batch, Prediction
    from ungrid.tasks.cross_modal import CrossModal
    from ungrid.tasks.forecast import Forecast
    from ungrid.tasks.imputation import CausalImputation, Imputation
    from ungrid.tasks.splits import Split

__all__ = [
    "Batch",
    "CausalImputation",
    "CrossModal",
    "Entry",
    "Forecast",
    "Imputation",
    "Model",
    "ObservationSet",
    "Prediction",
    "Result",
    "Split",
    "Training",
    "UngridError",
    "UngridWarning",
    "boundary_sensitivity",
    "continual",
    "evaluate",
    "hookimpl",
    "profile",
    "read",
    "regrid",
    "score",
    "show_progress",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Batch": "tasks.batch",
        "CausalImputation": "tasks.imputation",
        "CrossModal": "tasks.cross_modal",
        "Entry": "hookspecs",
        "Forecast": "tasks.forecast",
        "Imputation": "tasks.imputation",
        "Model": "models.protocol",
        "ObservationSet": "observations.set",
        "Prediction": "tasks.batch",
        "Result": "evaluation.result",
        "Split": "tasks.splits",
        "Training": "models.protocol",
        "boundary_sensitivity": "studies.continual.study",
        "continual": "studies.continual.study",
        "evaluate": "evaluation.evaluate",
        "hookimpl": "hookspecs",
        "profile": "studies.profile",
        "read": "sources",
        "regrid": "studies.regrid",
        "score": "evaluation.score",
        "show_progress": "progress",
    },
)


def __dir__() -> list[str]:
    return __all__
