import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from streamborn.engines.torch.batch import MiniBatch
from streamborn.engines.torch.geometry import ambient_margin, exact_margin, project, retract

seeds = st.integers(0, 2**32)


def unit(vector):
    return vector / np.linalg.norm(vector)


def point_and_normal(seed):
    random = np.random.default_rng(seed)
    n = random.integers(3, 12)
    x = random.exponential(size=n) ** 2 * (random.random(n) < 0.6)
    x[random.integers(n)] += 0.1
    u = random.normal(size=n) * random.exponential(size=n) + random.normal()
    u[:2] = 0.02 + abs(u[0]), -0.02 - abs(u[1])
    return unit(x), unit(u)


def measure(margin, x, u):
    """Give the margin and its gradient over all words, though only the document's are passed."""
    words, others = np.flatnonzero(x), u * (x == 0)
    rest = [np.linalg.norm(others.clip(min=0)), -np.linalg.norm(others.clip(max=0))]
    small = torch.tensor([*u[words], *rest], dtype=torch.float64)[:, None]
    places, zero = torch.arange(len(words)), torch.zeros(1, dtype=torch.int64)
    batch = MiniBatch(
        places, places, 0 * places, zero, places, places, zero, torch.tensor(x[words]), zero
    )
    found = margin(batch, small)
    on_words, parts = found.gradient(small, torch.ones_like(found.distance))
    gradient = np.where(u > 0, parts[0].item(), parts[1].item()) * u
    gradient[words] = on_words[:-2, 0]
    return found.distance.item(), gradient


@given(seeds)
def test_the_exact_margin_matches_a_general_solver(seed):
    x, u = point_and_normal(seed)
    nearest = minimize(
        lambda y: ((y - x) ** 2).sum(),
        x,
        jac=lambda y: 2 * (y - x),
        method="SLSQP",
        bounds=[(0, None)] * len(x),
        constraints={"type": "eq", "fun": u.dot, "jac": lambda y: u},
        tol=1e-15,
    )
    distance = measure(exact_margin, x, u)[0]
    assert np.sin(distance) == pytest.approx(np.sign(x @ u) * nearest.fun**0.5, abs=1e-6)


@given(seeds)
def test_the_exact_margin_is_never_below_the_ambient_one(seed):
    x, u = point_and_normal(seed)
    exact, ambient = (measure(margin, x, u)[0] for margin in (exact_margin, ambient_margin))
    assert ambient == pytest.approx(np.arcsin(x @ u))
    assert exact / ambient >= 1 - 1e-12


@pytest.mark.parametrize("margin", [exact_margin, ambient_margin])
@given(seeds)
def test_gradients_match_finite_differences(margin, seed):
    x, u = point_and_normal(seed)
    step = 1e-7 * np.eye(len(u))
    slopes = [(measure(margin, x, u + h)[0] - measure(margin, x, u - h)[0]) / 2e-7 for h in step]
    assert measure(margin, x, u)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("x", "u", "distance"),
    [
        ([1, 1, 0], [1, -1, 1], 0),
        ([0, 0, 1], [1, -1, 0], 0),
        ([0, 0, 1], [1, 1, 0], 0),
        ([1, 0, 0], [1, 0, 0], np.pi / 2),
        ([1, 1, 0], [-1, -2, 0], -np.pi / 2),
        ([1, 0, 1], [1, 2, 0], np.pi / 4),
    ],
)
def test_edges_have_a_margin_and_a_slope(x, u, distance):
    found, gradient = measure(exact_margin, unit(np.array(x, float)), unit(np.array(u, float)))
    assert found == pytest.approx(distance, abs=1e-7)
    assert 0 < gradient @ x < 10


@given(seeds)
def test_a_step_is_tangent_and_ends_on_the_sphere(seed):
    vector, u = map(torch.tensor, point_and_normal(seed))
    tangent = project(u, vector)
    assert (tangent @ u).item() == pytest.approx(0, abs=1e-12)
    assert retract(u, 5 * tangent).norm().item() == pytest.approx(1)
