import pytest

from tests.support.manifests import as_yaml


@pytest.fixture
def apply(cli):
    return lambda *manifests, flags=(), command="apply": cli(
        command, "-n", "shop", "-f", "-", *flags, stdin=as_yaml(*manifests)
    )
