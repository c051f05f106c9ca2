"""From what users write, such as "ewma(halflife=2h)" or their own object, to models and metrics."""

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ungrid.builtin.core import ALL_BASELINES
from ungrid.errors import UngridError, listed
from ungrid.metrics import Metric
from ungrid.models.protocol import Model, SeriesFunction
from ungrid.registry import entries, find
from ungrid.tasks.kinds import TASKS

DEFAULT_METRICS = ("ise", "cse", "mse")

# A model's name becomes a column of `Result.predictions`, beside these.
_TAKEN_NAMES = ("sample", "cutoff", "channel", "time", "y")


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split "name(key=value, ...)". A value is a Python literal, or else plain text; never code."""
    match = re.fullmatch(r"\s*([^()]+?)\s*(?:\((.*)\))?\s*", spec, re.DOTALL)
    before, *pairs = re.split(r"(?:^|,)\s*([A-Za-z_]\w*)\s*=", (match and match[2]) or "")
    if not match or before.strip():
        raise UngridError(f"Cannot read {spec!r}. Write a name, or name(key=value, key=value).")
    return match[1], {
        key: _literal(text) for key, text in zip(pairs[::2], pairs[1::2], strict=True)
    }


def make_model(spec: Any, **parameters: Any) -> Model:
    """A model from a name, a class, a function, another library's model, or a model as it is."""
    if isinstance(spec, str):
        name, written = parse_spec(spec)
        ecosystem, colon, member = name.partition(":")
        if colon:
            return find("ecosystems", ecosystem).load()(member, **written | parameters)
        return make_model(_construct(name, find("models", name).load(), written | parameters))
    if isinstance(spec, type):
        # An ecosystem knows what its own classes need, such as a prediction length.
        if entry := entries("ecosystems").get(spec.__module__.partition(".")[0]):
            return entry.load()(spec.__name__, **parameters)
        return make_model(_construct(spec.__name__, spec, parameters))
    if isinstance(spec, Model) and not parameters:
        return spec
    packages = {base.__module__.partition(".")[0] for base in type(spec).__mro__}
    for name, known in entries("ecosystems").items():
        if name in packages:
            return known.load()(spec, **parameters)
    if parameters:
        raise UngridError("Parameters go with a model's name or class, not with a finished object.")
    if hasattr(spec, "predict"):
        return _OwnModel(spec)
    if callable(spec):
        return SeriesFunction(spec)
    raise UngridError(
        f"{spec!r} is not a model. Give a name, an object with predict(batch), or a function "
        "(context_time, context_value, query_time)."
    )


def make_models(specs: Any = None, task: str = "forecast") -> dict[str, Model]:
    """Named models from one spec, a list, or a mapping from name to spec.

    None gives the baselines that can do `task`.
    """
    if specs is None:
        specs = [entry.name for entry in ALL_BASELINES if task in entry.load().tasks]
    named = name_each(specs, "model")
    if clashes := [name for name in named if name in _TAKEN_NAMES]:
        raise UngridError(f"A model cannot be called {clashes[0]!r}. Use models={{name: model}}.")
    return {name: make_model(spec) for name, spec in named.items()}


def make_metrics(specs: Any = None) -> dict[str, Metric]:
    """Named metrics from one, a list or a mapping, of names or `Metric` objects."""
    metrics = {}
    for name, spec in name_each(DEFAULT_METRICS if specs is None else specs, "metric").items():
        metric = find("metrics", spec).load() if isinstance(spec, str) else spec
        if not isinstance(metric, Metric):
            raise UngridError(f"{name!r} is not a metric. Give a name or an ungrid.metrics.Metric.")
        metrics[name.lower() if name == spec else name] = metric
    return metrics


class _OwnModel(Model):
    """A user's object that has `predict` but does not inherit from `Model`."""

    tasks = tuple(TASKS)

    def __init__(self, model: Any) -> None:
        for name in dir(Model):
            if not name.startswith("_") and hasattr(model, name):
                setattr(self, name, getattr(model, name))


def name_each(specs: Any, kind: str) -> dict[str, Any]:
    """One spec, a list or a mapping, as a mapping from distinct names."""
    if isinstance(specs, Mapping):
        named = {str(name): spec for name, spec in specs.items()}
    else:
        named = {}
        several = isinstance(specs, Iterable) and not isinstance(specs, str)
        for spec in specs if several else [specs]:
            name = stem = spec if isinstance(spec, str) else _name_of(spec)
            copy = 1
            while name in named and named[name] is not spec and not isinstance(spec, str):
                copy += 1
                name = f"{stem}-{copy}"
            named[name] = spec
    if not named:
        raise UngridError(f"Name at least one {kind}.")
    return named


def _name_of(thing: Any) -> str:
    name = getattr(thing, "name", None)
    if isinstance(name, str):
        return name
    return getattr(thing, "__name__", type(thing).__name__).strip("<>")


def _construct(name: str, factory: Any, parameters: dict[str, Any]) -> Any:
    signature = inspect.signature(factory)
    try:
        signature.bind(**parameters)
    except TypeError as error:
        takes = listed(signature.parameters, 20) or "no parameters"
        raise UngridError(f"Cannot make the model {name!r}: {error}. It takes {takes}.") from None
    return factory(**parameters)


def _literal(text: str) -> Any:
    text = text.strip()
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
