"""Distances between two sets of features. Loads no torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ticl.evals.fid.statistics import Statistics


def frechet_distance(first: Statistics, second: Statistics) -> float:
    """‖μ₁ − μ₂‖² + tr Σ₁ + tr Σ₂ − 2 tr √(Σ₁Σ₂), without a matrix square root.

    With Σ = RᵀR, the last trace is the sum of the singular values of R₁R₂ᵀ. They are real and accurate even
    when the covariances are singular, as they are whenever a set has fewer pictures than features.
    """
    overlap = np.linalg.svdvals(_factor(first.covariance) @ _factor(second.covariance).T).sum()
    spread = first.covariance.trace() + second.covariance.trace() - 2 * overlap
    return max(0.0, float(np.square(first.mean - second.mean).sum() + spread))


def _factor(covariance: NDArray) -> NDArray:
    """R [rank, D] with RᵀR = Σ, by Cholesky with pivoting."""
    triangle, pivots, rank, _ = lapack.dpstrf(covariance)
    return np.triu(triangle[:rank])[:, np.argsort(pivots)]


@dataclass(frozen=True)
class Kid:
    value: float
    error: float  # one standard error


def kernel_distance(first: Statistics, second: Statistics) -> Kid | None:
    """Unbiased MMD² with the kernel (x·y/D + 1)³ (Bińkowski et al. 2018), and its jackknife error.

    It uses every pair of the kept rows, which is what the usual mean over random subsets converges to.
    None if either set kept fewer than three.
    """
    if first.sample is None or second.sample is None or min(len(first.sample), len(second.sample)) < 3:
        return None
    x, y = first.sample.astype(np.float64), second.sample.astype(np.float64)
    value = variance = 0.0
    for rows, across in zip((x, y), _kernel_sums(x, y), strict=True):
        n, others = len(rows), len(x) + len(y) - len(rows)
        within = _kernel_sums(rows, rows)[0] - _kernel(np.square(rows).sum(axis=1), rows.shape[1])
        value += within.sum() / (n * (n - 1)) - across.sum() / (n * others)
        # Leaving a row out changes the estimate by this, plus a constant.
        left_out = 2 * (across / others - within / (n - 2)) / (n - 1)
        variance += (n - 1) * left_out.var()
    return Kid(value=float(value), error=float(np.sqrt(variance)))


def _kernel(products: NDArray, width: int) -> NDArray:
    base = products / width + 1
    return base * base * base


def _kernel_sums(x: NDArray, y: NDArray, block: int = 512) -> tuple[NDArray, NDArray]:
    """The kernel matrix's row sums and column sums, without holding it whole."""
    rows, columns = np.empty(len(x)), np.zeros(len(y))
    for start in range(0, len(x), block):
        kernel = _kernel(x[start : start + block] @ y.T, x.shape[1])
        rows[start : start + block] = kernel.sum(axis=1)
        columns += kernel.sum(axis=0)
    return rows, columns
