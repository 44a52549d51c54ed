"""The reference against oracles that we did not write."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.linalg
import scipy.stats
import torch
from torch.distributions import Categorical, Independent, Normal

from trpo_lab.lesson.neural import Batch
from trpo_lab.step import value_and_grad

T = torch.tensor
seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_categorical_losses_match_scipy(fns, seed):
    rng = np.random.default_rng(seed)
    p, q = rng.dirichlet(np.ones(4), (2, 7))
    acts, advs = rng.integers(4, size=7), rng.normal(size=7)
    old, new = Categorical(T(p)), Categorical(T(q))
    loss = -np.mean((q / p)[np.arange(7), acts] * advs)
    assert fns.compute_surr_loss(old, new, T(acts), T(advs)).item() == pytest.approx(loss)
    assert fns.compute_kl(old, new).item() == pytest.approx(
        scipy.stats.entropy(p, q, axis=1).mean()
    )


@seeds
def test_gaussian_losses_and_gradients_match_closed_forms(fns, seed):
    rng = np.random.default_rng(seed)
    (m0, m1, acts), (s0, s1) = rng.normal(size=(3, 5, 3)), rng.uniform(0.7, 2, (2, 5, 3))
    advs, mean = rng.normal(size=5), T(m1, requires_grad=True)
    old, new = Independent(Normal(T(m0), T(s0)), 1), Independent(Normal(mean, T(s1)), 1)
    ratios = (scipy.stats.norm.pdf(acts, m1, s1) / scipy.stats.norm.pdf(acts, m0, s0)).prod(1)
    loss = fns.compute_surr_loss(old, new, T(acts), T(advs))
    assert loss.item() == pytest.approx(-np.mean(ratios * advs))
    slope = -(ratios * advs)[:, None] * (acts - m1) / s1**2 / 5
    np.testing.assert_allclose(torch.autograd.grad(loss, mean)[0], slope)
    kl = fns.compute_kl(old, new)
    terms = np.log(s1 / s0) + (s0**2 + (m0 - m1) ** 2) / (2 * s1**2) - 0.5
    assert kl.item() == pytest.approx(terms.sum(1).mean())
    np.testing.assert_allclose(torch.autograd.grad(kl, mean)[0], (m1 - m0) / s1**2 / 5)


@seeds
def test_products_match_scipys_rosenbrock_hessian(fns, seed):
    def rosenbrock(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    theta, v = np.random.default_rng(seed).normal(size=(2, 6))
    expected, grad0 = scipy.optimize.rosen_hess(theta) @ v + 30 * v, scipy.optimize.rosen_der(theta)
    np.testing.assert_allclose(fns.fvp_autograd(rosenbrock, T(theta), T(v), 30), expected)
    approximate = fns.fvp_finite_diff(rosenbrock, T(theta), T(grad0), T(v), 1e-7, 30)
    np.testing.assert_allclose(approximate, expected, rtol=1e-4)


def test_products_match_a_real_policys_dense_hessian(fns):
    batch = Batch(fns, hidden=(5,))
    f_kl, theta, v = batch.f_kl(), batch.theta, batch.gradient()
    expected = batch.fisher() @ v + 0.1 * v
    torch.testing.assert_close(fns.fvp_autograd(f_kl, theta, v, 0.1), expected)
    approximate = fns.fvp_finite_diff(f_kl, theta, value_and_grad(f_kl, theta)[1], v, damping=0.1)
    torch.testing.assert_close(approximate, expected, rtol=1e-4, atol=1e-7)


@seeds
def test_every_cg_iterate_matches_scipy(fns, seed):
    rng = np.random.default_rng(seed)
    root, b = rng.normal(size=(9, 9)), rng.normal(size=9)
    A = root @ root.T + 3 * np.eye(9)
    for k in range(1, 8):
        expected = scipy.sparse.linalg.cg(A, b, maxiter=k, rtol=0)[0]
        np.testing.assert_allclose(fns.cg(T(A).mv, T(b), k), expected, atol=1e-9)
    np.testing.assert_allclose(fns.cg(T(A).mv, T(b), 50, 1e-24), np.linalg.solve(A, b))
    assert not fns.cg(T(A).mv, 0 * T(b), residual_tol=0).any()


@seeds
def test_linesearch_matches_the_closed_form_on_a_parabola(fns, seed):
    # For f = x^2 from 1, a step of length s passes exactly when s <= 2 (1 - accept_ratio).
    length, shrink, accept = np.random.default_rng(seed).uniform([2, 0.3, 0], [9, 0.8, 0.8])
    k = np.ceil(np.log(2 * (1 - accept) / length) / np.log(shrink))
    options = {"backtrack_ratio": shrink, "accept_ratio": accept, "max_backtracks": 30}
    x = fns.linesearch(
        lambda x: float(x @ x), T([1.0]).double(), T([length]), 2 * length, **options
    )
    assert x.item() == pytest.approx(1 - shrink**k * length)
