"""`ungrid evaluate`."""

from typing import Any

import typer

from ungrid.cli import options
from ungrid.cli.output import print_json
from ungrid.cli.reading import with_reading_options


@with_reading_options
def command(
    data: options.Data,
    reading: dict[str, Any],
    lookback: options.Lookback = None,
    horizon: options.Horizon = None,
    stride: options.Stride = None,
    target: options.TargetChannels = None,
    model: options.Models = None,
    metric: options.Metrics = None,
    split: options.SplitKind = "auto",
    fractions: options.Fractions = "60/20/20",
    order: options.Order = None,
    scale: options.Scale = "standard",
    aggregation: options.Aggregation = "window",
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Rank forecasters on irregular data, at its real observations."""
    from ungrid.evaluation.evaluate import evaluate
    from ungrid.evaluation.specs import make_metrics, make_models
    from ungrid.progress import show_progress
    from ungrid.report.terminal import print_result
    from ungrid.tasks.forecast import Forecast

    # Before the data, so that a misspelt name is refused at once.
    models, metrics = make_models(model), make_metrics(metric)
    parts = options.make_split(split, fractions, order)
    with show_progress():
        observations = options.read_data(data, reading)
        task = Forecast(*options.require_lengths(observations, lookback, horizon), stride, target)
        result = evaluate(
            observations,
            task,
            models,
            split=parts,
            metrics=metrics,
            scale=scale,
            aggregation=aggregation,
            seed=seed,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)
    if result.failures:
        raise typer.Exit(1)
