import numpy as np

from saliency_cli.models.classic.center_surround import normalize_peaks


def test_single_peak_is_kept_and_equal_peaks_are_suppressed():
    single_peak, equal_peaks = np.zeros((2, 20, 20), np.float32)
    single_peak[9, 9] = equal_peaks[2::4, 2::4] = 1
    assert normalize_peaks(single_peak).max() == 1 and normalize_peaks(equal_peaks).max() < 0.01
