"""Maximise the local Gaussian likelihood at a point, from six kernel moments.

In units z of the bandwidth about the point, the family is ψ = exp(η·T − A(η)) with
T = (z₁, z₂, z₁², z₁z₂, z₂²). The kernel times ψ is another Gaussian, of mass c, so the likelihood
w(η·T̄ − A) − c and its derivatives have closed forms. Here w is the mean kernel weight and T̄ the
weighted mean of T.
"""

import numpy as np

from statsmodels_zeta.core.arrays import FloatArray
from statsmodels_zeta.core.compute import compiled

_LOG_TWO_PI = float(np.log(2 * np.pi))
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_CONVERGED = 1e-9  # of the predicted gain; the last Newton step then squares the error
_FLAT = 1e-9  # a local variance below this share of the mean square is rounding

Gaussian = tuple[float, float, float, float, float, float]


@compiled
def _gaussian(eta: FloatArray, first: float, second: float) -> Gaussian:
    """Return the means, the covariance and A, after adding a kernel's precision to each axis."""
    p, q, r = first - 2 * eta[2], -eta[3], second - 2 * eta[4]
    det = p * r - q * q
    if not (p > 0 and det > 0):
        return np.nan, np.nan, np.nan, np.nan, np.nan, np.nan
    s11, s12, s22 = r / det, -q / det, p / det
    m1, m2 = s11 * eta[0] + s12 * eta[1], s12 * eta[0] + s22 * eta[1]
    log_mass = 0.5 * (eta[0] * m1 + eta[1] * m2 - np.log(det)) + _LOG_TWO_PI
    return m1, m2, s11, s12, s22, log_mass


@compiled
def _expectations(law: Gaussian) -> tuple[float, float, float, float, float]:
    m1, m2, s11, s12, s22, _ = law
    return m1, m2, s11 + m1 * m1, s12 + m1 * m2, s22 + m2 * m2


@compiled
def _add_covariance(law: Gaussian, weight: float, out: FloatArray) -> None:
    """Add ``weight`` times the lower triangle of the covariance of T."""
    m1, m2, a, b, c, _ = law
    out[0, 0] += weight * a
    out[1, 0] += weight * b
    out[1, 1] += weight * c
    out[2, 0] += weight * 2 * m1 * a
    out[2, 1] += weight * 2 * m1 * b
    out[2, 2] += weight * 2 * a * (a + 2 * m1 * m1)
    out[3, 0] += weight * (m1 * b + m2 * a)
    out[3, 1] += weight * (m1 * c + m2 * b)
    out[3, 2] += weight * 2 * (a * b + m1 * (m1 * b + m2 * a))
    out[3, 3] += weight * (a * c + b * b + m1 * m1 * c + 2 * m1 * m2 * b + m2 * m2 * a)
    out[4, 0] += weight * 2 * m2 * b
    out[4, 1] += weight * 2 * m2 * c
    out[4, 2] += weight * 2 * b * (b + 2 * m1 * m2)
    out[4, 3] += weight * 2 * (b * c + m2 * (m1 * c + m2 * b))
    out[4, 4] += weight * 2 * c * (c + 2 * m2 * m2)


@compiled
def _likelihood(eta: FloatArray, moments: FloatArray, second: float) -> float:
    """Return the likelihood over w, or NaN outside the family."""
    log_mass = _gaussian(eta, 0.0, 0.0)[5]
    total = -np.exp(_gaussian(eta, 1.0, second)[5] - log_mass)
    for k in range(5):
        total += eta[k] * moments[k + 1]
    return total / moments[0] - log_mass


@compiled
def _derivatives(
    eta: FloatArray,
    moments: FloatArray,
    second: float,
    safe: bool,
    score: FloatArray,
    curvature: FloatArray,
) -> None:
    """Fill in the score and minus the Hessian, over w. ``safe`` drops its one negative part."""
    plain, tilted = _gaussian(eta, 0.0, 0.0), _gaussian(eta, 1.0, second)
    ratio = np.exp(tilted[5] - plain[5]) / moments[0]
    far, near = _expectations(plain), _expectations(tilted)
    for k in range(5):
        score[k] = moments[k + 1] / moments[0] - far[k] - ratio * (near[k] - far[k])
        for j in range(k + 1):
            curvature[k, j] = ratio * (near[k] - far[k]) * (near[j] - far[j])
    _add_covariance(tilted, ratio, curvature)
    _add_covariance(plain, max(1 - ratio, 0.0) if safe else 1 - ratio, curvature)


@compiled
def _solve(matrix: FloatArray, vector: FloatArray) -> float:
    """Solve in place by Cholesky, and return b'A⁻¹b; NaN if the matrix is not positive."""
    gain = 0.0
    for k in range(5):
        for j in range(k + 1):
            rest = matrix[k, j]
            for i in range(j):
                rest -= matrix[k, i] * matrix[j, i]
            if j < k:
                matrix[k, j] = rest * matrix[j, j]
                vector[k] -= matrix[k, j] * vector[j]
            elif rest > 0:
                matrix[k, k] = 1 / np.sqrt(rest)
            else:
                return np.nan
        vector[k] *= matrix[k, k]
        gain += vector[k] ** 2
    for k in range(4, -1, -1):
        for j in range(k + 1, 5):
            vector[k] -= matrix[j, k] * vector[j]
        vector[k] *= matrix[k, k]
    return gain


@compiled
def _start(moments: FloatArray, second: float, eta: FloatArray) -> bool:
    """Undo the kernel's shrinking of the local moments, as far as leaves a density."""
    w = moments[0]
    m1, m2 = moments[1] / w, moments[2] / w
    a, b, c = moments[3] / w - m1 * m1, moments[4] / w - m1 * m2, moments[5] / w - m2 * m2
    det = a * c - b * b
    if not (w > 0 and a > 0 and det * w * w > _FLAT * moments[3] * moments[5]):
        return False
    p, q, r = c / det, -b / det, a / det
    undone = min(1.0, 0.8 * (0.5 * (p + r) - np.hypot(0.5 * (p - r), q)))
    eta[0], eta[1] = p * m1 + q * m2, q * m1 + r * m2
    eta[2], eta[3], eta[4] = 0.5 * (undone - p), -q, 0.5 * (undone * second - r)
    return True


@compiled
def _climb(eta: FloatArray, moments: FloatArray, second: float, work: FloatArray) -> bool:
    """Take damped Newton steps in place, and say whether they reached a maximum."""
    step, trial, curvature = work[0], work[1], work[2:]
    value = _likelihood(eta, moments, second)
    for _ in range(_MOST_STEPS):
        gain = np.nan
        for attempt in range(2):
            _derivatives(eta, moments, second, attempt == 1, step, curvature)
            gain = _solve(curvature, step)
            if gain < _CONVERGED and attempt == 0:
                for k in range(5):
                    eta[k] += step[k]
                return True
            if gain >= 0:
                break
        length, reached = 1.0, np.nan
        for _ in range(_MOST_HALVINGS):
            for k in range(5):
                trial[k] = eta[k] + length * step[k]
            reached = _likelihood(trial, moments, second)
            if reached > value + 0.1 * length * gain:
                break
            length *= 0.5
        if not reached > value:
            return False
        value = reached
        for k in range(5):
            eta[k] = trial[k]
    return False


@compiled
def maximise(moments: FloatArray, second: float) -> tuple[FloatArray, FloatArray]:
    """Return η and (μ₁, μ₂, σ₁, σ₂, ρ) for each row of mean moments; NaN where the fit fails.

    ``second`` is 1, or 0 if the second axis has no kernel.
    """
    natural, params = np.empty((len(moments), 5)), np.empty((len(moments), 5))
    work = np.empty((7, 5))
    for i in range(len(moments)):
        eta = natural[i]
        if not (_start(moments[i], second, eta) and _climb(eta, moments[i], second, work)):
            for k in range(5):
                eta[k] = np.nan
        m1, m2, a, b, c, _ = _gaussian(eta, 0.0, 0.0)
        params[i, 0], params[i, 1], params[i, 4] = m1, m2, b / np.sqrt(a * c)
        params[i, 2], params[i, 3] = np.sqrt(a), np.sqrt(c)
    return natural, params


@compiled
def sensitivities(natural: FloatArray, moments: FloatArray, second: float) -> FloatArray:
    """Return the derivatives of (μ₁, μ₂, σ₁, σ₂, ρ) in the six moments, at each maximum."""
    out = np.empty((len(moments), 5, 6))
    move, curvature = np.empty(5), np.empty((5, 5))
    for i in range(len(moments)):
        law = _gaussian(natural[i], 0.0, 0.0)
        m1, m2, a, b, c, _ = law
        expected = _expectations(law)
        for j in range(6):
            _derivatives(natural[i], moments[i], second, False, move, curvature)
            for k in range(5):
                move[k] = (-expected[k] if j == 0 else 1.0 * (j == k + 1)) / moments[i, 0]
            _solve(curvature, move)
            # The precision falls by [[p, q], [q, r]], so the covariance S rises by S·that·S.
            p, q, r = 2 * move[2], move[3], 2 * move[4]
            u, v = move[0] + p * m1 + q * m2, move[1] + q * m1 + r * m2
            da = a * a * p + 2 * a * b * q + b * b * r
            db = a * b * p + (a * c + b * b) * q + b * c * r
            dc = b * b * p + 2 * b * c * q + c * c * r
            out[i, 0, j], out[i, 1, j] = a * u + b * v, b * u + c * v
            out[i, 2, j], out[i, 3, j] = 0.5 * da / np.sqrt(a), 0.5 * dc / np.sqrt(c)
            out[i, 4, j] = (db - 0.5 * b * (da / a + dc / c)) / np.sqrt(a * c)
    return out
