"""Numba kernels that evaluate terms and score new ones. Columns are stored as (columns, states)."""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel

KNOTS = 8
"""Hinges and ramps bend at about this many places in a column. A step may fall between any two bins."""


@kernel(nogil=True, fastmath=True)
def products(columns: Floats, column: Ints, shape: Floats, out: Floats) -> None:
    """out[p] = Π_f slope·clip(columns[column[p, f]], low, high) + shift, over the factors with a slope."""
    for p in range(len(column)):
        term = out[p]
        term[:] = 1
        for f in range(column.shape[1]):
            low, high, slope, shift = shape[p, f, 0], shape[p, f, 1], shape[p, f, 2], shape[p, f, 3]
            if slope != 0:
                x = columns[column[p, f]]
                for s in range(len(term)):
                    term[s] *= slope * min(max(x[s], low), high) + shift


@kernel(nogil=True, fastmath=True)
def histograms(
    bins: Ints, parents: Floats, parent: Ints, channel: Ints, gradient: Floats, curvature: Floats, size: int
) -> Floats:
    """(columns, bins, 2M): Σ parent·gradient, then Σ parent²·curvature, for M pairs of parent and channel."""
    pairs = len(parent)
    sums, row = np.zeros((bins.shape[1], size, 2 * pairs), np.float32), np.empty(2 * pairs, np.float32)
    for i in range(len(bins)):
        for m in range(pairs):
            value = parents[parent[m], i]
            row[m] = value * gradient[channel[m], i]
            row[pairs + m] = value * value * curvature[channel[m], i]
        for c in range(bins.shape[1]):
            cell = sums[c, bins[i, c]]
            for m in range(2 * pairs):
                cell[m] += row[m]
    return sums


@kernel(nogil=True, fastmath=True, error_model="numpy")
def best_ramps(sums: Floats, centres: Floats, sizes: Ints) -> tuple[Floats, Ints]:
    """For each column and pair, the ramp clip(x, x_i, x_j) with the largest score statistic, and i·256 + j.

    Both are (2, columns, M): with the parent projected out, and with parent·x projected out as well.
    """
    columns, size, pairs = sums.shape[0], sums.shape[1], sums.shape[2] // 2
    scores, ends = np.zeros((2, columns, pairs)), np.zeros((2, columns, pairs), np.int64)
    g0, g1, h0 = np.empty((size, pairs)), np.empty((size, pairs)), np.empty((size, pairs))
    h1, h2 = np.empty((size, pairs)), np.empty((size, pairs))
    for c in range(columns):
        top = sizes[c] - 1
        for b in range(top + 1):
            x, before, carried = centres[c, b], max(b - 1, 0), b > 0
            for m in range(pairs):
                g, h = sums[c, b, m], sums[c, b, pairs + m]
                g0[b, m] = g + (g0[before, m] if carried else 0)
                g1[b, m] = g * x + (g1[before, m] if carried else 0)
                h0[b, m] = h + (h0[before, m] if carried else 1e-9)
                h1[b, m] = h * x + (h1[before, m] if carried else 0)
                h2[b, m] = h * x * x + (h2[before, m] if carried else 0)
        stride = max((top + 1) // KNOTS, 1)
        for i in range(top):
            for j in range(i + 1, top + 1):
                on_knots = i % stride == 0 and (j % stride == 0 or j == top)
                if not (j == i + 1 or (on_knots and (i == 0 or j == top or j - i == 2 * stride))):
                    continue
                low, rise = centres[c, i], centres[c, j] - centres[c, i]
                for m in range(pairs):
                    total, above = h0[top, m], h0[top, m] - h0[j, m]
                    d0, d1, d2 = h0[j, m] - h0[i, m], h1[j, m] - h1[i, m], h2[j, m] - h2[i, m]
                    mean, mean_x = (d1 - low * d0 + rise * above) / total, h1[top, m] / total
                    square = d2 - 2 * low * d1 + low * low * d0 + rise * rise * above
                    spread = square - mean * mean * total
                    gain = g1[j, m] - g1[i, m] - low * (g0[j, m] - g0[i, m]) + rise * (g0[top, m] - g0[j, m])
                    gain -= mean * g0[top, m]
                    slack = 1e-4 * square + 1e-6 * total * rise * rise  # far above the rounding of the sums
                    score = gain * gain / (abs(spread) + slack)
                    if score > scores[0, c, m]:
                        scores[0, c, m], ends[0, c, m] = score, 256 * i + j
                    shared = d2 - low * d1 + rise * (h1[top, m] - h1[j, m]) - mean * h1[top, m]
                    slope = shared / (abs(h2[top, m] - mean_x * h1[top, m]) + 1e-6 * total)
                    gain -= slope * (g1[top, m] - mean_x * g0[top, m])
                    score = gain * gain / (abs(spread - slope * shared) + 100 * slack)
                    if score > scores[1, c, m]:
                        scores[1, c, m], ends[1, c, m] = score, 256 * i + j
    return scores, ends


@kernel(nogil=True, fastmath=True, error_model="numpy")
def sandwich(x: Floats, residual: Floats, ends: Ints) -> Floats:
    """For each row of x, the variance of Σ x·residual over Σ x²: the larger by rows and by clusters.

    Each residual is what a slope in x leaves when fitted without that row or cluster, as in the jackknife.
    A cluster is a run of rows, and `ends` has the place after each. With no `ends`, rows are independent.
    """
    ratios, zero, one = np.empty(len(x)), np.float32(0), np.float32(1.001)
    for p, term in enumerate(x):
        size, moment = np.float32(1e-9), zero
        for i in range(len(term)):
            size += term[i] * term[i]
            moment += term[i] * residual[i]
        slope, by_row, by_cluster, first = moment / size, zero, zero, 0
        for i in range(len(term)):
            score = term[i] * (residual[i] - slope * term[i]) / (one - term[i] * term[i] / size)
            by_row += score * score
        for end in ends:
            total, own = zero, zero
            for i in range(np.uint64(first), np.uint64(end)):
                total += term[i] * residual[i]
                own += term[i] * term[i]
            score = (total - slope * own) / (one - own / size)
            by_cluster, first = by_cluster + score * score, end
        ratios[p] = np.maximum(by_row, by_cluster) / size
    return ratios
