"""Every tuning constant of the default estimator, and of the reading of undeclared dependence.

Each has a source here, or a row in the ablation table of docs/method.md, which
``python -m benchmarks.ablation`` produces. Limits on time and memory stand beside their code.
"""

# The sieve
RANK_SHARE = 0.75  # of a covariate's scale follows its ranks; the rest keeps its tails apart
QUANTILE_PIECES = 8  # in the smooth version of those ranks
END_EASING = 0.8  # of the map of Kosloff and Tal-Ezer (1993): 0 gives polynomials, 1 cosines
FULL_SURFACE = 3  # dimensions are resolved in full; beyond, interactions count as rougher
MANY_LEVELS = 12  # of a factor, past which it is searched cell by cell; or of clusters

# Its resolution
TAPER = 4.0  # the penalty grows as this power of a term's rank, as a cubic smoothing spline's does
FLOOR_TERMS = 14.0  # for each dimension, at 200 independent rows
FLOOR_EXPONENT = 2 / 9  # the minimax rate for testing a curve with two derivatives (Ingster 1993)
GROWTH = 0.2  # further terms for each row's worth of misfit
SCREENING_LEVEL = 0.01  # the chance that noise alone adds terms, in each kind of search
NEGLIGIBLE = 0.3  # standard errors: not worth more terms; and as far below 0 as an estimate counts

# Leaving out
MOST_LEVERAGE = 0.5  # up to which it can be corrected for (Cattaneo, Jansson and Newey 2018)
DOMINANT_SHARE = 0.25  # of the residual variation, from which a row is set aside once

# Upper limits
SHORT_TAIL = 2 / 3  # of the χ² skewness is trusted on its short side, as errors may be heavy-tailed
SHAPE_DECAY = 3.0  # the shape of the misfit found counts for (estimate / hypothesis) to this power
UNRESOLVED_SHARE = 0.12  # of the misfit found, at most, for what is finer than the sieve
FAR_DEVIATIONS = 3.0  # standard deviations, beyond which a row is in a covariate's tail
TAIL_WEIGHT = 50.0  # on the misfit at those rows, for the tail that was not sampled

# Undeclared dependence
DEPENDENCE_LEVEL = 0.02  # the chance that independent rows are taken for dependent ones
NEIGHBOURS = 16  # lags, rows in a run, or frequencies, that count as near
SORTED_SHARE = 0.15  # of steps may go the wrong way in a variable that is sorted within groups
EVEN_GAPS = 2 / 3  # the median ratio of adjacent gaps is 1 on a lattice, and 1/3 at random
HARMLESS_COPIES = 0.02  # of the rows; so few add only twice that share to the noise in a sieve
