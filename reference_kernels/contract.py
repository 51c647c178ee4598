"""Where users import a contract's parts from."""

from reference_kernels.model.contract import Buffer, Contract, Expectation, Scalar

__all__ = ["Buffer", "Contract", "Expectation", "Scalar"]
