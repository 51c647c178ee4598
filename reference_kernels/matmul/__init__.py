"""The tensor-core matrix product."""
