import pytest


@pytest.fixture
def frozen(tmp_path):
    """Call it with a function that builds a graph."""
    from tests.models import Frozen

    return lambda build: Frozen(tmp_path / "frozen", build)


@pytest.fixture(scope="session")
def perceptron(tmp_path_factory):
    from tests.models import Perceptron

    return Perceptron().save(tmp_path_factory.mktemp("perceptron"))
