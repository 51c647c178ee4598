"""The gates that only the matrix product has."""

from dataclasses import asdict

from conformance.suite.parameters import for_each
from reference_kernels.catalogue import SUBJECTS, Build
from reference_kernels.matmul.shape import ORIENTATIONS, Shape

each_orientation = for_each("orientation", ORIENTATIONS, "matmul {}".format)


def build_for(shape: Shape) -> Build:
    return SUBJECTS[f"matmul {shape.orientation}"].at(**asdict(shape))
