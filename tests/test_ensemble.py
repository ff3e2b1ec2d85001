import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from dre import DensityRatio, ImportanceWeightedEnsemble, ImportanceWeightedValidation, InputError

BOTH = pytest.mark.parametrize("combiner", [ImportanceWeightedEnsemble, ImportanceWeightedValidation])


def rows(centre, count, rng):
    """The label is the sign of `a` where `x` is negative, and of `b` elsewhere."""
    table = pd.DataFrame(rng.normal([centre, 0, 0], size=(count, 3)), columns=["x", "a", "b"])
    return table, np.where(np.where(table.x < 0, table.a, table.b) > 0, "yes", "no")


@pytest.fixture(scope="module")
def shift():
    """Two specialists. The first suits most of the source, and the second most of the target."""
    rng = np.random.default_rng(0)
    models = [LogisticRegression().fit(*rows(centre, 300, rng)) for centre in (-4, 4)]
    for model in models:
        model.coef_[0, 0], model.intercept_[0] = 0, 0
    return models, rows(-0.7, 800, rng), rows(0.7, 800, rng)


def stacked(models, table):
    return np.stack([model.predict_proba(table) for model in models], axis=1)


def test_weights_by_hand():
    always = np.tile(np.eye(2), (4, 1, 1))  # each of two models always gives its own class, so G is the identity
    arguments = {"X": always, "y": [0, 0, 0, 1], "target": always, "ratios": [1, 1, 1, 9]}
    ensemble = ImportanceWeightedEnsemble().fit(**arguments)
    assert ensemble.weights_ == pytest.approx([0.25, 0.75])
    assert ensemble.effective_rows_ == pytest.approx(12**2 / 84)
    validation = ImportanceWeightedValidation().fit(**arguments)
    assert validation.risks_ == pytest.approx([1.5, 0.5])
    assert validation.predict(always).tolist() == [1] * 4


def test_the_gram_matrix_comes_from_the_target():
    sure, unsure = np.array([[[1.0, 0]], [[0, 1.0]]]), np.full((2, 1, 2), 0.5)
    assert ImportanceWeightedEnsemble().fit(sure, [0, 1], target=unsure, ratios=[1, 1]).weights_ == pytest.approx([2])


def test_the_cut_shares_weight_between_similar_models():
    similar = np.array([[[1.0, 0], [0.9, 0.1]], [[0, 1.0], [0.1, 0.9]]])
    cut, whole = (
        ImportanceWeightedEnsemble(rcond=rcond).fit(similar, [0, 1], target=similar, ratios=[1, 1])
        for rcond in (0.1, 1e-9)
    )
    assert (cut.rank_, whole.rank_) == (1, 2)
    assert cut.weights_ == pytest.approx([0.55, 0.5], abs=0.01)
    assert whole.weights_ == pytest.approx([1, 0], abs=1e-9)


@BOTH
def test_estimated_ratios_favour_the_model_that_suits_the_target(combiner, shift):
    models, source, (target, truth) = shift
    weighted = combiner(models, DensityRatio("kernel", "lr", centres=100)).fit(*source, target=target)
    uniform = combiner(models).fit(*source, target=target, ratios=np.ones(800))
    assert (weighted.weights_.argmax(), uniform.weights_.argmax()) == (1, 0)
    assert weighted.score(target, truth) > uniform.score(target, truth) + 0.1
    assert np.corrcoef(np.log(weighted.ratios_), source[0].x)[0, 1] > 0.9  # the true log-ratio is 1.4 x
    assert not hasattr(weighted.density_ratio, "models_")


def test_probabilities_and_a_fitted_ratio_give_what_the_classifiers_give(shift):
    models, (source, labels), (target, _) = shift
    ratio = DensityRatio("kernel", centres=50).fit(target, source)
    direct = ImportanceWeightedEnsemble(models, ratio).fit(source, labels, target=target)
    precomputed = ImportanceWeightedEnsemble("precomputed", FrozenEstimator(ratio)).fit(
        stacked(models, source), labels, target=stacked(models, target), features=(source, target)
    )
    assert direct.density_ratio_ is ratio
    assert precomputed.weights_ == pytest.approx(direct.weights_)
    assert (precomputed.predict(stacked(models, target)) == direct.predict(target)).all()


def test_classifiers_may_lack_probabilities_or_classes(shift):
    _, (source, labels), (target, _) = shift
    only_yes, ridge = DummyClassifier().fit(source, ["yes"] * 800), RidgeClassifier().fit(source, labels)
    model = ImportanceWeightedValidation([only_yes, ridge]).fit(source, labels, target=target, ratios=np.ones(800))
    assert model.risks_ == pytest.approx([2 * np.mean(labels == "no"), 2 * (1 - ridge.score(source, labels))])
    assert (model.predict(target) == ridge.predict(target)).all()


@BOTH
def test_scikit_learn_conventions(combiner, shift):
    models, source, (target, _) = shift
    model = clone(combiner([FrozenEstimator(each) for each in models], DensityRatio("kernel")))
    with pytest.raises(NotFittedError):
        model.predict(target)
    assert model.set_params(density_ratio__centres=30).fit(*source, target=target) is model
    assert model.density_ratio_.centres == 30
    assert (pickle.loads(pickle.dumps(model)).predict_proba(target) == model.predict_proba(target)).all()


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(2, 4), st.sampled_from([0.1, 1e-6]))
def test_order_of_models_and_scale_of_ratios_do_not_matter(seed, n_models, n_classes, rcond):
    rng = np.random.default_rng(seed)
    source, target = rng.dirichlet(np.ones(n_classes), (2, 12, n_models))
    labels, ratios, order = rng.integers(n_classes, size=12), rng.lognormal(size=12), rng.permutation(n_models)
    one = ImportanceWeightedEnsemble(rcond=rcond).fit(source, labels, target=target, ratios=ratios)
    other = clone(one).fit(source[:, order], labels, target=target[:, order], ratios=1e6 * ratios)
    assert other.weights_ == pytest.approx(one.weights_[order], abs=1e-8)
    probabilities = one.predict_proba(target)
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (probabilities.argmax(axis=1) == one.predict(target)).all()


HALVES = np.full((4, 3, 2), 0.5)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"estimators": []}, {}, "list of fitted"),
        ({"estimators": [LogisticRegression()]}, {}, "not a fitted classifier"),
        ({"rcond": 2}, {}, "rcond"),
        ({}, {"X": HALVES[0]}, "shape"),
        ({}, {"X": HALVES.swapaxes(1, 2)}, "sum to 1"),
        ({}, {"target": HALVES * np.nan}, "finite"),
        ({}, {"target": HALVES[:, :2]}, "but target has"),
        ({}, {"y": [0, 1]}, "y must give one value"),
        ({}, {"y": [0, 1, 2, 1]}, "do not know"),
        ({}, {"ratios": None}, "need features"),
        ({}, {"ratios": [1, 1]}, "each of the 4"),
        ({}, {"ratios": [1, 1, 1, -1]}, "negative"),
        ({}, {"ratios": [0, 0, 0, 0]}, "not all zero"),
    ],
)
def test_bad_input_is_named(parameters, arguments, message):
    good = {"X": HALVES, "y": [0, 1, 0, 1], "target": HALVES, "ratios": np.ones(4)}
    with pytest.raises(InputError, match=message):
        ImportanceWeightedEnsemble(**parameters).fit(**good | arguments)


def test_features_must_be_the_same_rows(rng):
    model = ImportanceWeightedEnsemble(density_ratio=DensityRatio("kernel"))
    with pytest.raises(InputError, match="each of the 4"):
        model.fit(HALVES, [0, 1, 0, 1], target=HALVES, features=tuple(rng.normal(size=(2, 40, 2))))
