from tests.report.conftest import folder  # noqa: F401
