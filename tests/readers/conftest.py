import pytest

from rcx.data.table import Table


@pytest.fixture
def load(tmp_path):
    """Read text, bytes or a DataFrame, saved as a CSV file."""

    def load(text, name="data.csv", **keys):
        text = text if isinstance(text, bytes | str) else text.to_csv(index=False)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Table(path=tmp_path / name, **keys).load()

    return load
