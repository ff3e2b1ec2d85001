import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dre.models.losses import LOSSES

each_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


@each_loss
@given(label=st.sampled_from([-1.0, 1.0]), score=st.floats(-4, 4))
def test_derivatives_match_finite_differences(loss, label, score):
    step, labels = 1e-4, np.full(3, label)
    below, at, above = loss.value(labels, score + step * np.array([-1, 0, 1]))
    slope, curvature = loss.derivatives(labels[:1], np.array([score]))
    assert slope[0] == pytest.approx((above - below) / (2 * step), abs=1e-6)
    assert curvature[0] == pytest.approx((above - 2 * at + below) / step**2, abs=1e-4)


@each_loss
@given(seed=st.integers(0, 10_000))
def test_bregman_error_is_twice_the_excess_risk(loss, seed):
    rng = np.random.default_rng(seed)
    real, synthetic = rng.dirichlet(np.full(8, 2.0), 2)
    estimate, ones = np.exp(rng.normal(size=8)), np.ones(8)

    def risk(ratios):
        scores = loss.inverse_link(ratios)
        return (real @ loss.value(ones, scores) + synthetic @ loss.value(-ones, scores)) / 2

    excess = risk(estimate) - risk(real / synthetic)
    assert excess > 0
    assert synthetic @ loss.bregman(real / synthetic, estimate) == pytest.approx(2 * excess)


@each_loss
def test_the_link_is_neutral_at_zero_offset_and_always_finite(loss):
    logs = loss.log_ratio(np.array([-1e9, -1e-6, 0, 1e-6, 1e9]))
    assert np.isfinite(np.exp(logs.astype(np.float32))).all()
    assert logs[2] == 0
    assert (logs[3] - logs[1]) / 2e-6 == pytest.approx(loss.log_ratio_slope)
