"""Summaries of M, where M[i, j] is the error on task j after training through task i."""

import numpy as np
from numpy.typing import ArrayLike

from ungrid.errors import UngridError
from ungrid.kernels import Floats


def average_error(matrix: ArrayLike) -> float:
    """The mean of the last row: the error over all tasks, once all are learnt."""
    return float(_square(matrix)[-1].mean())


def forgetting(matrix: ArrayLike) -> float:
    """The mean over j < T of M[T, j] - min(M[k, j] for j <= k < T). Positive is worse.

    It is negative if the last task left the earlier ones better than they ever were.
    """
    errors = _square(matrix)
    since_learnt = np.tri(len(errors) - 1, dtype=np.bool_)
    best = errors[:-1, :-1].min(axis=0, where=since_learnt, initial=np.inf)
    return float((errors[-1, :-1] - best).mean())


def backward_transfer(matrix: ArrayLike) -> float:
    """The mean over j < T of M[j, j] - M[T, j]. Positive means that later tasks helped."""
    errors = _square(matrix)
    return float((errors.diagonal() - errors[-1])[:-1].mean())


def _square(matrix: ArrayLike) -> Floats:
    errors = np.asarray(matrix, np.float64)
    if errors.ndim != 2 or not 2 <= errors.shape[0] == errors.shape[1]:
        raise UngridError(
            "The matrix needs a row and a column for each of at least two tasks, and its shape is "
            f"{errors.shape}."
        )
    return errors
