import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ungrid import UngridError
from ungrid.studies.continual import average_error, backward_transfer, forgetting


@pytest.mark.parametrize(
    ("matrix", "average", "forgotten", "transfer"),
    [
        # Task 1 is best after task 2: (4 - 1 + 5 - 3) / 2, and (2 - 4 + 3 - 5) / 2.
        ([[2, 9, 9], [1, 3, 9], [4, 5, 6]], 5, 2.5, -2),
        # The last task helps: (1 - 3 + 2 - 4) / 2, and (5 - 1 + 4 - 2) / 2.
        ([[5, 9, 9], [3, 4, 9], [1, 2, 3]], 2, -2, 3),
        # A low error before a task is learnt is not something to forget.
        ([[1, 0, 0], [1, 2, 0], [1, 2, 3]], 2, 0, 0),
        ([[1, 7], [3, 2]], 2.5, 2, -2),
    ],
)
def test_worked_matrices(matrix, average, forgotten, transfer):
    assert average_error(matrix) == average
    assert forgetting(matrix) == forgotten
    assert backward_transfer(matrix) == transfer


@given(st.integers(2, 12), st.integers(0, 10**6))
def test_they_follow_the_formulas_term_by_term(tasks, seed):
    m, past = np.random.default_rng(seed).random((tasks, tasks)), range(tasks - 1)
    terms = [m[-1, j] - min(m[k, j] for k in past[j:]) for j in past]
    assert forgetting(m) == pytest.approx(np.mean(terms))
    assert backward_transfer(m) == pytest.approx(np.mean([m[j, j] - m[-1, j] for j in past]))
    assert forgetting(m) >= -backward_transfer(m) - 1e-12


@pytest.mark.parametrize("matrix", [[[1]], [1, 2], [[1, 2, 3], [4, 5, 6]]])
def test_other_shapes_are_refused(matrix):
    with pytest.raises(UngridError, match="at least two tasks"):
        forgetting(matrix)
