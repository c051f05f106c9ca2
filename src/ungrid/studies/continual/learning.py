"""Taking a model through the tasks, and asking it about all of them after each one."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, cast

import numpy as np

from ungrid.evaluation.experiment import predict_windows
from ungrid.evaluation.jobs import Job
from ungrid.evaluation.points import PointsKept
from ungrid.evaluation.standalone import has_fit
from ungrid.kernels import Floats
from ungrid.models.protocol import Model
from ungrid.progress import working_on
from ungrid.studies.continual.methods import REFIT, Method, is_network
from ungrid.studies.continual.tasks import Tasks
from ungrid.tasks.windows import Windows

if TYPE_CHECKING:
    from ungrid.models.neural.model import NeuralModel

BUDGET = 16_384

LEAST_EPOCHS = 2
_MOST_VALIDATED = 512


def forecasts_of(tasks: Tasks, job: Job, method: Method, budget: int) -> Floats:
    """Forecasts as (columns, stages, targets): the point forecast, then any quantiles.

    Stage i has been trained through task i. The targets are all tasks' test targets, end to end.
    """
    model = job.make()
    if not is_network(model):
        return _refitted(tasks, job, method)
    from ungrid.models.neural.stages import predict_stages

    stages = list(_stages(cast("NeuralModel", model), tasks, method, budget, job.seed))
    with working_on("Testing", sum(map(len, tasks.tests))) as advance:
        forecasts = []
        for test in tasks.tests:
            forecasts.append(predict_stages(stages, test))
            advance(len(test))
    return np.concatenate(forecasts, axis=1)[None]


def _stages(
    model: NeuralModel, tasks: Tasks, method: Method, budget: int, seed: int
) -> Iterator[NeuralModel]:
    """A copy of the network after each task. Every strategy gets the same draws of windows."""
    strategy = method.strategy()
    with working_on("Learning tasks", len(tasks)) as advance:
        for index in range(len(tasks)):
            random = np.random.default_rng([seed, index])
            training = tasks.training(method.lessons(index), seed)
            if index == 0 or method.kind == REFIT:
                model.start(training)
            # The fewest passes that spend the budget, over as many windows as then fit in it.
            strategy.epochs = max(-(-budget // len(training.train)), LEAST_EPOCHS)
            model.strategy = strategy
            model.update(
                _draw(training.train, budget // strategy.epochs, random),
                _draw(training.validation, _MOST_VALIDATED, random),
                int(random.integers(2**31)),
            )
            model.strategy = None
            yield deepcopy(model)
            if index + 1 < len(tasks):
                learnt = tasks.train(range(index + 1)) if strategy.needs_past else training.train
                strategy.learnt(model, learnt, random)
            advance(1)


def _draw(windows: Windows, most: int, random: np.random.Generator) -> Windows:
    return windows.take(np.sort(random.permutation(len(windows))[:most]))


def _refitted(tasks: Tasks, job: Job, method: Method) -> Floats:
    """Each stage is a new model, so nothing that it saw in testing can reach a later one."""
    stages: list[Floats] = []
    with working_on("Refitting", len(tasks)) as advance:
        for index in range(len(tasks)):
            model = job.make()
            if stages and not has_fit(model):
                stages.append(stages[0])  # It learns nothing.
            else:
                model.fit(tasks.training(method.lessons(index), job.seed))
                stages.append(np.hstack([_ask(model, test, job) for test in tasks.tests]))
            advance(1)
    return np.stack(stages, axis=1)


def _ask(model: Model, test: Windows, job: Job) -> Floats:
    """The point forecast and the quantiles, for which it stands in if the model has none."""
    answer = predict_windows(
        cast(Model, PointsKept(model)),
        test,
        lambda chosen: test.locate(chosen).batch(job.levels),
        job.name,
    )
    if answer.quantiles is None:
        return np.tile(answer.point, (1 + len(job.levels), 1))
    return np.vstack([answer.point, answer.quantiles.T])
