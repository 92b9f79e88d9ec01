import platform

import pytest


@pytest.fixture(params=["host", "sse2"])
def instruction_set(request, monkeypatch):
    """Runs a test with all that this CPU has, and again with the least that any x86-64 has."""
    if request.param == "sse2" and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 CPU")
    monkeypatch.setenv("GRAPHWELD_TARGET", request.param)
