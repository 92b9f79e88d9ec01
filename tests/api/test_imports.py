import json
import subprocess
import sys
from importlib import metadata

import pytest

import graphweld as gw


def modules_after(code):
    script = f"import json, sys\nimport graphweld as gw\n{code}\nprint(json.dumps(list(sys.modules)))"
    return set(json.loads(subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE).stdout))


def test_importing_the_package_is_cheap():
    assert not modules_after("gw.Error") & {"numpy", "google.protobuf", "llvmlite", "typer", "rich"}


@pytest.mark.parametrize("jit", ["off", "always"])
def test_a_call_imports_only_what_it_needs(perceptron, jit):
    modules = modules_after(f"gw.load({str(perceptron.path)!r}, jit={jit!r}).signatures['combine'](a=[1], b=[2])")
    assert not modules & {"tensorflow", "keras", "typer", "rich"}
    assert ("llvmlite" in modules) == ("graphweld.backends.llvm" in modules) == (jit == "always")


def test_the_public_names():
    assert gw.__version__ == metadata.version("graphweld")
    errors = [getattr(gw, name) for name in gw.__all__ if name.endswith("Error")]
    assert len(errors) == 6 and all(issubclass(error, gw.Error) for error in errors)
    assert callable(gw.load) and isinstance(gw.Model, type)
    assert not hasattr(gw, "Executor")
