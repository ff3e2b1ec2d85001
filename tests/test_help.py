"""What `help()` shows, and the layout that the guide to the code describes."""

import doctest
import inspect
from graphlib import TopologicalSorter

import grimp
import pytest

import dre
from dre.options import Options

FUNCTIONS = ["evaluate", "compare", "repair", "two_sample_test"]
CLASSES = [
    "DensityRatio",
    "ImportanceWeightedEnsemble",
    "ImportanceWeightedValidation",
    "Repaired",
    "Report",
    "Settings",
    "Store",
]


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_the_example_in_each_docstring_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(dre, name)), {}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert (outcome.failed, outcome.attempted > 1) == (0, True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_setting_is_a_described_keyword_with_its_default(name):
    function = getattr(dre, name)
    parameters = inspect.signature(function).parameters
    assert "options" not in parameters
    assert dre.Settings(**{each: parameters[each].default for each in dre.Settings.model_fields}) == dre.Settings()
    described = {each for line in function.__doc__.splitlines() for each in line.partition(" : ")[0].split(", ")}
    assert set(parameters) <= described
    assert "Returns\n" in function.__doc__


def test_editors_are_told_of_every_setting():
    assert list(Options.__annotations__) == list(dre.Settings.model_fields)


def test_no_modules_import_each_other():
    graph = grimp.build_graph("dre", "tasks", "flows", "deployments", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules - {"dre"}}
    assert len(list(TopologicalSorter(imports).static_order())) > 100
