"""The gates that only the matrix product has."""

from conformance.suite.parameters import for_each
from reference_kernels.matmul.shape import ORIENTATIONS

each_orientation = for_each("orientation", ORIENTATIONS, "matmul {}".format)
