import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from ticl.clock import circular_median
from ticl.estimation.estimate import Estimate
from ticl.estimation.regressor import Regressor
from ticl.evals import time_metrics
from ticl.losses.contrastive import contrastive_loss, spherical_kmeans


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_contrastive_loss_equals_the_papers_batch_square(targets):
    torch.manual_seed(len(targets))
    targets = torch.tensor(targets)
    images = F.normalize(torch.randn(len(targets), 4)).requires_grad_()
    classes = F.normalize(torch.randn(6, 4)).requires_grad_()
    ours = contrastive_loss(
        images, classes, targets, torch.tensor(14.0), targets.bincount(minlength=6)
    ).mean()
    paper = F.cross_entropy(14 * images @ classes[targets].T, torch.arange(len(targets)))
    torch.testing.assert_close(ours, paper)
    torch.testing.assert_close(*(torch.autograd.grad(loss, (images, classes)) for loss in (ours, paper)))


def test_kmeans_finds_separate_directions():
    torch.manual_seed(0)
    points = F.normalize(torch.eye(2).repeat(50, 1) + 0.02 * torch.randn(100, 2))
    assert spherical_kmeans(points, 2).max(dim=0).values.min() > 0.999


@given(st.floats(0, 23.99), st.floats(-3, 500))
def test_von_mises_loss_is_scipys_density(hours, raw_concentration):
    regressor, outputs = (
        Regressor("von-mises", 4, "", ""),
        torch.tensor([[0.0, -2.0, raw_concentration]]).double(),
    )
    assert float(regressor.hours(outputs)) == pytest.approx(18)
    expected = stats.vonmises.logpdf((hours - 18) * np.pi / 12, np.logaddexp(0, raw_concentration))
    assert float(regressor.loss(outputs, torch.tensor([hours]).double())) == pytest.approx(
        -expected, abs=1e-4
    )


def test_errors_go_the_short_way_round():
    assert time_metrics.circular_error([23.5, 11], [0.5, 21.6]) == pytest.approx((60 + 636) / 2)
    assert time_metrics.within_hour([23.5, 11], [0.5, 21.6]) == 0.5
    assert time_metrics.best_constant(np.array([22.0, 23, 3])) == 23


def test_top_k_and_confusion_match_scikit_learn():
    random = np.random.default_rng(0)
    probabilities, targets = random.dirichlet(np.ones(6), 200), random.integers(0, 6, 200)
    for k in time_metrics.TOP_K:
        expected = metrics.top_k_accuracy_score(targets, probabilities, k=k)
        assert time_metrics.top_k(probabilities, targets, k) == pytest.approx(expected)
    chosen = probabilities.argmax(axis=1)
    assert (time_metrics.confusion(targets, chosen, 6) == metrics.confusion_matrix(targets, chosen)).all()
    assert time_metrics.top_k(np.ones((200, 6)), targets, 3) == 0.5


def test_calibration_error_by_hand():
    confidence, correct = np.array([0.95, 1.0, 0.25, 0.25]), np.array([True, False, False, False])
    assert time_metrics.calibration_error(confidence, correct) == pytest.approx((0.475 + 0.25) / 2)


def test_an_estimate_across_midnight():
    estimate = Estimate.of(np.eye(24)[[23, 0]].mean(axis=0))
    assert (estimate.time, round(estimate.spread)) == ("00:00", 30)


def test_the_time_is_never_one_that_the_head_finds_unlikely():
    dawn_or_dusk = np.eye(24)[[5, 19]].mean(axis=0) + 0.01 * np.eye(24)[0]
    assert int(circular_median(dawn_or_dusk)) == 0
    assert int(Estimate.of(dawn_or_dusk).hours) in (5, 19)


def test_dawn_or_dusk_is_a_low_sun_whatever_the_time():
    estimate = Estimate.of(np.eye(24)[[5, 6, 18, 19, 19]].mean(axis=0))
    assert estimate.spread > 240
    assert abs(estimate.light.elevation) < 4 and not estimate.light.rising
