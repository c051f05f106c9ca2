import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
