"""Anyone's op: a Python function that launches CUDA or Triton kernels, held to a reference."""
