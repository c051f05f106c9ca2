"""sktime's forecasters as ungrid's models, by name or as objects."""

import inspect
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import sktime.forecasting
from sktime.forecasting.base import BaseForecaster
from sktime.utils.dependencies import _check_estimator_deps

from ungrid.errors import UngridError, listed, unknown_name
from ungrid.evaluation import specs
from ungrid.models.protocol import Model
from ungrid_sktime.forecaster import UngridForecaster
from ungrid_sktime.local import LocalModel
from ungrid_sktime.on_grid import OnGrid
from ungrid_sktime.trained import TrainedModel, is_global

_GRID_OPTIONS = ("step", "shared", "fill", "max_context")


def make_model(model: Any, **parameters: Any) -> Model:
    """A model from a forecaster or its class's name. Parameters are the class's, or the grid's."""
    if isinstance(model, UngridForecaster):
        return specs.make_model(model.model, **parameters)
    if isinstance(model, OnGrid):
        model = model.clone().set_params(**parameters)
        return LocalModel(model.forecaster, **{key: getattr(model, key) for key in _GRID_OPTIONS})
    kind: Any = _find(model) if isinstance(model, str) else type(model)
    if not issubclass(kind, BaseForecaster):
        raise UngridError(f"{kind.__name__} is no forecaster, so it cannot be a model.")
    own = kind.get_param_names()
    grid = {key: parameters.pop(key) for key in _GRID_OPTIONS if key in parameters.keys() - own}
    try:
        _check_estimator_deps(kind)
        if isinstance(model, str):
            inspect.signature(kind).bind(**parameters)
            forecaster = kind(**parameters)
        else:
            forecaster = model.clone().set_params(**parameters)
    except (TypeError, ModuleNotFoundError) as error:
        takes = f" It takes {listed([*own, *_GRID_OPTIONS], 30)}." * isinstance(error, TypeError)
        raise UngridError(
            f"Cannot make {kind.__name__}: {str(error).strip('. ')}.{takes}"
        ) from None
    if not is_global(forecaster):
        return LocalModel(forecaster, **grid)
    if unusable := grid.keys() - {"step"}:
        raise UngridError(f"{kind.__name__} is trained on a fixed grid: omit {listed(unusable)}.")
    return TrainedModel(forecaster, **grid)


def _find(name: str) -> type:
    homes = _homes()
    exact = {known.lower(): known for known in homes}.get(name.strip().lower())
    if exact is None:
        raise unknown_name("sktime forecaster", name, homes)
    return getattr(import_module(homes[exact]), exact)


@cache
def _homes() -> dict[str, str]:
    """Each public class's module. `all_estimators` would take seconds, to import all of sktime."""
    root, homes = Path(sktime.forecasting.__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        if not {"tests", "base"} & set(parts):
            module = ".".join(["sktime.forecasting", *parts]).removesuffix(".__init__")
            for name in re.findall(r"^class ([A-Z]\w*)\(", path.read_text("utf-8"), re.MULTILINE):
                homes[name] = module
    return homes
