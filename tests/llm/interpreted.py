"""The usual test, for comparison: Triton's interpreter, normal data, one size, and `allclose`.

Run with TRITON_INTERPRET=1 and a bug's name, or a case's. It exits with 0 if the test passes.
"""

import sys
import tempfile

import numpy as np
import torch
import triton

from conformance.ops.formats import is_float_array
from conformance.ops.inputs import DataSet, OpInputs
from conformance.subjects.tensors import as_array, as_torch
from tests.llm import cases, with_bug
from tests.llm.bugs import BUGS


def passes(case):
    inputs = OpInputs(case.inputs, case.usual)
    values = inputs.values(case.usual, DataSet(0, 0), {"rate": 1e-3, "step": 10})
    values = {name: values[name] for name in case.inputs}
    arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
    floats = {name: each for name, each in arrays.items() if is_float_array(each)}
    wanted = case.reference(**values | {name: x.astype(float) for name, x in floats.items()})
    # The interpreter has no BF16 arithmetic, so FP16 stands in for it.
    arrays |= {name: x.astype("f2") for name, x in floats.items() if x.dtype.name == "bfloat16"}
    got = case.run(**values | {name: as_torch(each.copy()) for name, each in arrays.items()})
    has_halves = any(each.itemsize == 2 for each in floats.values())
    pairs = zip(*([x] if torch.is_tensor(got) else x for x in (got, wanted)), strict=True)
    return all(
        np.allclose(array, answer, rtol=tolerance, atol=1 if array.dtype == "int8" else tolerance)
        for tolerance in [1e-2 if has_halves else 1e-4]
        for output, answer in pairs
        for array in [as_array("", output)]
    )


if __name__ == "__main__":
    # With no GPU to time on, the interpreter can run only one configuration.
    autotune = triton.autotune
    triton.autotune = lambda configs, **options: autotune(configs[:1], **options)
    with tempfile.TemporaryDirectory() as folder:
        name = sys.argv[1]
        sys.exit(not passes(with_bug(BUGS[name], folder) if name in BUGS else cases()[name]))
