import pytest

from tests.support.fleet import Fleet


@pytest.fixture(scope="session")
def fleet(request):
    """The scenario's hosts, after its converge step."""
    return Fleet(request.session.items[0].path.parent.name)
