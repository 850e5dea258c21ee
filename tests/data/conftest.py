from tests.plugins.formats.conftest import cache, notes  # noqa: F401
