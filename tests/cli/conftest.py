import pytest

from tests.support.person import Person


@pytest.fixture
def person(tmp_path):
    return Person(tmp_path)


@pytest.fixture(params=["folder", "postgres"])
def anyone(request, tmp_path):
    """A person on each kind of store."""
    database = request.param == "postgres" and request.getfixturevalue("postgres_url")
    return Person(tmp_path, database)
