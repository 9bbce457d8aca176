"""Coverage and simulation-based calibration, which take minutes."""

import pytest

from benchmarks.timeseries_accuracy import CASES, band_coverage, calibration

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def test_bands_cover_by_both_routes():
    assert band_coverage(0.5, 1000, samples=200)["pointwise", "mean"].between(0.92, 0.98).all()


@pytest.mark.parametrize("case", CASES)
def test_posteriors_are_calibrated(case):
    p_values, converged = calibration(case, samples=200 if case == "ar" else 100)
    assert p_values.min() > 0.01 / len(p_values)
    assert converged > 0.9
