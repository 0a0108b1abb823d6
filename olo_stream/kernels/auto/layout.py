"""Where Auto keeps what, and the settings of its members. Changing a position changes the stored format."""

import numpy as np

from ..quads import LANES
from ..slots import HEADER

# Each diagonal family has a member in each lane.
RATES = np.array([0.05, 0.2, 0.7, 2.0])
PRIORS = np.array([0.2, 1.0, 1.0, 1.0])
WEIGHT_NOISE = np.array([1e-6, 1e-4, 1e-2, 0.3])
INTERCEPT_NOISE = np.array([1e-4, 1e-2, 0.1, 1.0])
FULL_PRIOR, FULL_SIZE = 0.5, 32

# Members.
ADAGRAD, KALMAN, FULL, MEAN, MEMBERS = 0, LANES, 2 * LANES, 2 * LANES + 1, 2 * LANES + 2

# Columns of a feature's row. The members' weights come first.
SQUARES = FULL + 1  # AdaGrad's summed squared gradients.
VARIANCES = SQUARES + LANES  # The Kalman members', the full one last.
COUNT = VARIANCES + LANES + 1  # Then a number's mean, summed squared deviations, and 1 / standard deviation.
CENTRE, SPREAD, PRECISION = range(COUNT + 1, COUNT + 4)
PLACE, COLUMNS = PRECISION + 1, PRECISION + 2  # PLACE: the feature's line in the full covariance, or -1.

# Columns of the scratch space, which has a row for each entry.
SLOT, VALUE, TAMED, GAINS = range(4)
SCRATCH = GAINS + LANES

# The shared array.
IS_BINARY, ROUNDS, FIRST_LABEL, LABEL_MEAN, LABEL_SPREAD, ERROR, PLACES, TRUST = range(HEADER, HEADER + 8)
ENTRIES, STEADY = TRUST + 1, TRUST + 2  # ENTRIES: how much of the scratch space the last row took.
TRACKING = STEADY + MEMBERS  # STEADY and TRACKING are the two mixtures' weights; TRUST is that of the first.
FORECASTS = TRACKING + MEMBERS
DOUBTS = FORECASTS + MEMBERS  # The variance of each member's score.
MOVES = DOUBTS + MEMBERS
SHRINKS = MOVES + MEMBERS
FULL_WEIGHTS = SHRINKS + MEMBERS
PULL = FULL_WEIGHTS + FULL_SIZE  # The covariance times the row.
COVARIANCE = PULL + FULL_SIZE
SHARED = COVARIANCE + FULL_SIZE * FULL_SIZE
