"""What the package declares is what it uses."""

import ast
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import ROOT

PACKAGES = {"dre", "tasks", "flows", "deployments"}


def test_every_library_that_is_imported_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = [Requirement(line) for line in (*project["dependencies"], *extras["s3"], *extras["torch"])]
    assert [each.name for each in declared if ">=" not in str(each.specifier)] == []

    imported = {"aiohttp", "s3fs"}  # fsspec imports these for URLs.
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    names, owners = {canonicalize_name(each.name) for each in declared}, packages_distributions()
    libraries = imported - PACKAGES - sys.stdlib_module_names
    assert [each for each in libraries if not names & set(map(canonicalize_name, owners[each]))] == []


def test_the_wheel_lists_the_public_names_without_importing_the_numerical_libraries(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = "import sys; sys.path.insert(0, '.'); import dre; print('evaluate' in dir(dre), 'numpy' in sys.modules)"
    ended = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert ended.stdout == "True False\n", ended.stderr
