import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run in several processes, whose OpenMP threads would spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real datasets."""
    folder = os.environ.get("UNGRID_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real datasets: set UNGRID_DATA to their folder")
    return Path(folder).resolve()
