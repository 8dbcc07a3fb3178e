import uuid
from contextlib import closing

import pytest

from ooc_stream.records.database import Record


@pytest.fixture(params=["sqlite", "postgres"])
def open_record(request, tmp_path):
    """Each call opens the same record anew, as another process would."""
    if request.param == "sqlite":
        return lambda: Record.in_file(tmp_path / "state" / "record.sqlite")
    url, deployment = request.getfixturevalue("postgres").url, f"Some.Prefix-{uuid.uuid4().hex}"
    return lambda: Record.in_postgres(url, deployment)


@pytest.fixture
def record(open_record):
    with closing(open_record()) as opened:
        opened.migrate()
        yield opened


@pytest.fixture
def db(record):
    with record.writing() as connection:
        yield connection
