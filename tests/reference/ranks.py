"""Sequential conformal ranks against a reference."""

import numpy as np
from scipy.stats import norm


def scores(reference, residuals, draws):
    """The normal score of each residual's rank, made uniform within its cell by its draw. There must be no ties."""
    gaps = len(reference) + 1
    cuts = np.round(gaps * norm.cdf(np.linspace(-3, 3, 31))).clip(1, gaps - 1).astype(int)
    edges, urn, ranks = np.sort(reference)[cuts - 1], np.diff([0, *cuts, gaps]), []
    for residual, draw in zip(residuals, draws, strict=True):
        cell = np.searchsorted(edges, residual)
        ranks.append((urn[:cell].sum() + draw * urn[cell]) / urn.sum())
        urn[cell] += 1
    return norm.ppf(ranks)
