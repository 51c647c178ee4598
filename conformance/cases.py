"""A failing run as one file: the kernel's bytes, its launch, its contract and its arguments.

The file is a compressed NumPy archive with a JSON header, and holds no pickle.
"""

import hashlib
import json
import re
import zipfile
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import reference_kernels as rk
from encoder import Parameter
from encoder.binary import ConstantBank, JumpTable, SourceLine, Variable
from reference_kernels.contract import Contract
from reference_kernels.matmul.build import build
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import Shape
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.scatter.geometry import Geometry
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.softmax.variants import VARIANTS
from reference_kernels.tuned.tiling import tilings
from reference_kernels.update.contract import UpdateContract

FORMAT = 1
_LAUNCH = ("name", "arch", "parameter_base", "registers", "shared_bytes", "grid", "block")
_OPTIONAL: dict[str, Callable[[Any], Any]] = {
    "dynamic_shared_bytes": int,
    "local_bytes": int,
    "max_threads": int,
    "origin": b64decode,
    "compiled_for": str,
    "lacks_controls": bool,
    "constant_banks": lambda rows: tuple(ConstantBank(at, b64decode(data)) for at, data in rows),
    "variables": lambda rows: tuple(
        Variable(name, b64decode(data), tuple(map(tuple, places)), tuple(map(tuple, immediates)))
        for name, data, places, immediates in rows
    ),
    "jump_tables": lambda rows: tuple(JumpTable(at, tuple(targets)) for at, targets in rows),
    "source_lines": lambda rows: tuple(SourceLine(*row) for row in rows),
    "args": lambda rows: tuple(
        row if isinstance(row, str) else np.frombuffer(b64decode(row[1]), row[0])[0] for row in rows
    ),
}
"""How to read back each of the kernel's fields that is saved only where it is set."""
_CONTRACTS: dict[str, Callable[..., Contract]] = {
    "matmul": lambda shape, **rest: MatmulContract(Shape(**shape), **rest),
    "softmax": SoftmaxContract,
    "softmax-backward": SoftmaxBackwardContract,
    "scatter": lambda geometry, **rest: ScatterContract(Geometry(**geometry), **rest),
    "update": UpdateContract,
}


@dataclass(frozen=True)
class Case:
    """What `verify` was called with, and what it said."""

    kernel: rk.Kernel
    arguments: Sequence[Any]
    failure: str

    @property
    def can_be_saved(self) -> bool:
        return getattr(self.kernel.contract, "family", None) in _CONTRACTS

    def save(self, folder: Path) -> Path:
        """The name comes from the contents, so one failure never overwrites another."""
        kernel: Any = self.kernel
        header = {
            "format": FORMAT,
            "kernel": {field: getattr(kernel, field) for field in _LAUNCH},
            "optional": {name: value for name in _OPTIONAL if (value := getattr(kernel, name))},
            "parameters": [asdict(parameter) for parameter in kernel.parameters],
            "family": kernel.contract.family,
            "contract": asdict(kernel.contract),
            "failure": self.failure,
            "arguments": len(self.arguments),
        }
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps(header, default=_as_json).encode(), np.uint8),
            "image": np.frombuffer(kernel.image, np.uint8),
            **{f"argument_{at}": np.asarray(value) for at, value in enumerate(self.arguments)},
        }
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
        name = re.sub(r"\W", "_", kernel.name)[:80]
        path = folder / f"{name}-{digest[:8]}.npz"
        folder.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **arrays)
        return path

    @classmethod
    def load(cls, path: Path) -> "Case":
        with path.open("rb") as file:
            try:
                if not zipfile.is_zipfile(file):
                    raise ValueError("it is not a whole .npz archive")
                file.seek(0)
                return cls._from_archive(np.load(file))
            except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
                raise ValueError(f"{path} is not a saved sassgate failure: {error}") from error

    @classmethod
    def _from_archive(cls, archive: Any) -> "Case":
        header = json.loads(archive["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"it has format {header['format']}, and this release reads {FORMAT}")
        kernel = rk.Kernel(
            image=archive["image"].tobytes(),
            parameters=tuple(Parameter(**each) for each in header["parameters"]),
            contract=_CONTRACTS[header["family"]](**header["contract"]),
            **header["kernel"],
            **{name: _OPTIONAL[name](value) for name, value in header.get("optional", {}).items()},
        )
        arguments = [archive[f"argument_{at}"][()] for at in range(header["arguments"])]
        return cls(kernel, arguments, header["failure"])


def _as_json(value: bytes | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.dtype.str, value.tobytes()
    return b64encode(value).decode()


def reference_for(kernel: rk.Kernel) -> rk.Kernel:
    """The reference kernel that meets this one's contract, as it builds today."""
    tuned = kernel.name.startswith("tuned_")
    match contract := kernel.contract:
        case MatmulContract(shape, dtype):
            named = (each for each in tilings(shape) if tuned and kernel.name.endswith(str(each)))
            return build(shape, tuned=tuned, dtype=dtype, tiling=next(named, None))
        case ScatterContract(geometry):
            sizes = geometry.rows, geometry.width, geometry.destination_rows
            return rk.build_scatter(*sizes, tuned=tuned, ordered=tuned and "ordered" in kernel.name)
        case UpdateContract(elements):
            return rk.build_gradient_update(elements, tuned=tuned)
        case SoftmaxContract(rows, width) | SoftmaxBackwardContract(rows, width):
            for variant in (name for name in VARIANTS if tuned or VARIANTS[name].width == width):
                built = rk.build_softmax(
                    variant, rows=rows, width=width, tuned=tuned, allow_unmasked_rows=True
                )
                if built.contract == contract:
                    return built
    raise ValueError(f"no reference kernel has the contract {contract}")
