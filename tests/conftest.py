import asyncio
import os

import pytest
from hypothesis import settings

from sequant.engine.worktree.sandboxing import check_backend
from sequant.util.errors import SequantError
from tests.support.sandbox import Sandbox
from tests.support.warm import READ_AT_START

os.environ["PATH"] = READ_AT_START["PATH"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", deadline=None, database=None, max_examples=5_000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sandboxed", action="store_true", help="Run the chosen tests with the sandbox on.")


@pytest.fixture(scope="session")
def sandbox_works():
    try:
        asyncio.run(check_backend())
    except SequantError as error:
        pytest.skip(f"unavailable: {error.message} {error.hint}")


@pytest.fixture(params=[False, True], ids=["outside", "sandboxed"])
def sandboxed(request):
    """Runs the test twice, and says whether this is the time to use the sandbox."""
    if request.param:
        request.getfixturevalue("sandbox_works")
    return request.param


@pytest.fixture
def box(tmp_path, request):
    sandbox = Sandbox(tmp_path)
    if request.config.getoption("--sandboxed"):
        request.getfixturevalue("sandbox_works")
        sandbox.confine(write=[str(sandbox.folder)])
    yield sandbox
    sandbox.close()


@pytest.fixture
def agent(box):
    return box.agent


@pytest.fixture
def github(box):
    return box.on_github()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a test that lacks something has failed."""
    report = yield
    if report.skipped and os.environ.get("CI") and "unavailable:" in str(report.longrepr):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report
