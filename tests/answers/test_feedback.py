"""What people choose to label, on a real stream."""

import pytest

from benchmarks import feedback


def test_an_audit_gives_true_figures_from_biased_feedback(real):
    reported, truth = feedback.biased_run("banking77", audit=0.1)
    for figure in ("accuracy", "coverage"):
        assert reported[figure] == pytest.approx(truth[figure], abs=0.03)
    assert truth["precision"] == pytest.approx(feedback.TARGET, abs=0.015)
    assert reported["drifts"] == 0


def test_the_queue_needs_fewer_labels_than_a_random_order(real):
    by_queue, at_random = (feedback.labels_needed(0.6, each, seed=0) for each in (True, False))
    assert by_queue < at_random
