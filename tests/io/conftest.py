import pytest

import ungrid


@pytest.fixture
def read_text(tmp_path):
    """Read a file with this text."""

    def read(text, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return ungrid.read(path, **options)

    return read
