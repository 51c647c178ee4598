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
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

import reference_kernels as rk
from conformance.judge.recorded_contract import RecordedContract
from conformance.subjects.implementations.recipe import BuildRecipe
from encoder import Parameter
from encoder.arch import get_arch
from encoder.binary import (
    MAX_FILE_BYTES,
    ConstantBank,
    JumpTable,
    SharedArray,
    SourceFacts,
    SourceLine,
    Variable,
)
from encoder.cubin.names import source_name
from encoder.errors import BadInput
from reference_kernels.families import contracts, family_of
from reference_kernels.model.contract import Buffer, Contract
from reports.files import replacing
from reports.schema import read_as
from reports.stored import parse_json

if TYPE_CHECKING:
    from conformance.subjects.implementations.implementation import Implementation

FORMAT = 6
MAX_BYTES = 4 * 2**30
"""Of all its members, inflated. Each argument is also held to the size that the contract gives."""
_MAX_HEADER_BYTES = 192 * 2**20
"""Room for the largest cubin, or the largest variables, in Base64."""
_Places = tuple[tuple[tuple[int, ...], ...], ...]
_NPY_PREFIX_BYTES = 4096


def _source_facts(row: Any) -> SourceFacts:
    masks, syncthreads, arrays, *rest = row
    pairs = (tuple((a, b) for a, b in each) for each in read_as(_Places, [masks, syncthreads]))
    shared = read_as(tuple[SharedArray, ...], arrays)
    return SourceFacts(next(pairs), next(pairs), shared, *map(bool, rest))


_OPTIONAL: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("dynamic_shared_bytes", "local_bytes", "max_threads"), partial(read_as, int)),
    "origin": b64decode,
    "compiled_for": lambda name: get_arch(name) and name,
    "lacks_controls": bool,
    "constant_banks": lambda rows: tuple(
        ConstantBank(read_as(int, at), b64decode(data)) for at, data in rows
    ),
    "variables": lambda rows: tuple(
        Variable(
            read_as(str, name), b64decode(data), *read_as(_Places, rest[:3]), *map(bool, rest[3:])
        )
        for name, data, *rest in rows
    ),
    **dict.fromkeys(("required_block", "cluster"), partial(read_as, tuple[int, ...])),
    "source_facts": _source_facts,
    "jump_tables": partial(read_as, tuple[JumpTable, ...]),
    "source_lines": partial(read_as, tuple[SourceLine, ...]),
    "args": lambda rows: tuple(
        row if isinstance(row, str) else np.frombuffer(b64decode(row[1]), row[0])[0] for row in rows
    ),
}
"""How to read back each of the kernel's fields that is saved only where it is set."""


class _SavedLaunch(TypedDict):
    name: str
    arch: str
    parameter_base: int
    registers: int
    shared_bytes: int
    grid: list[int]
    block: list[int]


class _Header(TypedDict):
    kernel: _SavedLaunch
    optional: NotRequired[dict[str, Any]]
    parameters: list[Parameter]
    family: str
    contract: dict[str, Any]
    failure: str
    arguments: int
    reference: NotRequired[bool]
    implementation: NotRequired[str]
    recipe: NotRequired[BuildRecipe | None]
    schedule: NotRequired[int | None]


@dataclass(frozen=True)
class Case:
    """What `verify` was called with, and what it said."""

    kernel: rk.Kernel
    arguments: Sequence[Any]
    failure: str
    reference: bool | None = None
    """Whether it was a reference kernel as it then built. Older files do not say."""
    implementation: str = ""
    recipe: BuildRecipe | None = None
    """How the outside implementation, if it is of one, was asked for the kernel."""
    schedule: int | None = None
    """The seed of the order in which the emulator ran it, or None for the plain order."""

    @property
    def can_be_saved(self) -> bool:
        return self.kernel.contract is not None

    def save(self, folder: Path) -> Path:
        """Writes a file that is named by its contents, so one failure never overwrites another.

        Raises BadInput for a contract of the user's own that cannot be held as data.
        """
        kernel: Any = self.kernel
        is_known = type(kernel.contract) in contracts().values()
        recorded = None if is_known else RecordedContract.of(kernel.contract, self.arguments)
        header = {
            "format": FORMAT,
            "kernel": {field: getattr(kernel, field) for field in _SavedLaunch.__annotations__},
            "optional": {name: value for name in _OPTIONAL if (value := getattr(kernel, name))},
            "parameters": [asdict(parameter) for parameter in kernel.parameters],
            "family": (recorded or kernel.contract).family,
            "contract": recorded.header() if recorded else asdict(kernel.contract),
            "failure": self.failure,
            "arguments": len(self.arguments),
            "reference": is_known and _is_reference(kernel, same_bytes=True),
            "implementation": self.implementation,
            "recipe": asdict(self.recipe) if self.recipe else None,
            "schedule": self.schedule,
        }
        arrays: dict[str, Any] = {
            "header": np.frombuffer(json.dumps(header, default=_as_json).encode(), np.uint8),
            "image": np.frombuffer(kernel.image, np.uint8),
            **{f"argument_{at}": np.asarray(value) for at, value in enumerate(self.arguments)},
            **(recorded.arrays() if recorded else {}),
        }
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
        name = re.sub(r"\W", "_", kernel.name)[:80]
        path = folder / f"{name}-{digest[:8]}.npz"
        with replacing(path) as file:
            np.savez_compressed(file, **arrays)
        return path

    def require_reference(self, path: Path) -> None:
        """Refuses the failure of any other kernel, of which a pass by ours would say nothing."""
        known = self.reference
        if not (_is_reference(self.kernel, same_bytes=False) if known is None else known):
            raise BadInput(
                f"{path} holds a failure of {source_name(self.kernel.name)}, which is no reference "
                "kernel, so it cannot be built again here; `sassgate replay` runs its saved bytes, "
                "and `sassgate verify` your kernel as it is now"
            )

    def rebuilt_by(self, implementation: "Implementation", path: Path) -> rk.Kernel:
        """Today's kernel in place of the saved one, whose bytes would fail for ever."""
        if implementation.is_reference:
            self.require_reference(path)
            return reference_for(self.kernel)
        if not self.recipe:
            raise BadInput(
                f"{path} is no failure of an outside implementation, so it does not say what to "
                f"ask of {implementation.name}; without that option its saved bytes run"
            )
        return implementation.rebuild(self.recipe)

    @classmethod
    def load(cls, path: Path) -> "Case":
        with path.open("rb") as file:
            try:
                if not zipfile.is_zipfile(file):
                    raise BadInput("it is not a whole .npz archive")
                return cls._from_archive(zipfile.ZipFile(file))
            # zipfile, zlib and NumPy each have errors of their own for damaged bytes.
            except Exception as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
                raise BadInput(
                    f"{path} is not a saved sassgate failure: {cause or 'it is cut short'}"
                ) from error

    @classmethod
    def _from_archive(cls, archive: zipfile.ZipFile) -> "Case":
        sizes = {each.filename.removesuffix(".npy"): each.file_size for each in archive.infolist()}
        if sum(sizes.values()) > MAX_BYTES:
            raise BadInput(f"it inflates to more than the limit of {MAX_BYTES // 2**30} GiB")

        def require_within(name: str, limit: int) -> None:
            if sizes[name] > limit + _NPY_PREFIX_BYTES:
                raise BadInput(f"{name} inflates to {sizes[name]} bytes; its limit is {limit}")

        def member(name: str) -> Any:
            with archive.open(f"{name}.npy") as stream:
                return np.lib.format.read_array(stream, allow_pickle=False)

        require_within("header", _MAX_HEADER_BYTES)
        fields = parse_json(member("header").tobytes(), _MAX_HEADER_BYTES)
        if fields["format"] not in range(1, FORMAT + 1):
            raise BadInput(f"it has format {fields['format']}, and this release reads {FORMAT}")
        header = read_as(_Header, fields)
        contract, limits = (
            _contract_in(header),
            {"header": _MAX_HEADER_BYTES, "image": MAX_FILE_BYTES},
        )
        if isinstance(contract, RecordedContract):
            limits |= {name: 8 * _bytes_of(each) for name, (each, _) in contract.places().items()}
        for at, each in enumerate(contract.arguments[: header["arguments"]]):
            name = f"argument_{at}"
            limits[name] = _bytes_of(each) if isinstance(each, Buffer) else 8
            if isinstance(each, Buffer) and sizes[name] < limits[name]:
                raise BadInput(f"{name} has {sizes[name]} bytes, and needs {limits[name]}")
        for name in {*sizes, *limits}:
            require_within(name, limits.get(name, 0))
        if isinstance(contract, RecordedContract):
            contract = contract.filled(member)

        optional = header.get("optional", {}).items()
        kernel = rk.Kernel(
            image=member("image").tobytes(),
            parameters=tuple(header["parameters"]),
            contract=contract,
            **header["kernel"],
            **{name: _OPTIONAL[name](value) for name, value in optional},
        )
        arguments = [member(f"argument_{at}")[()] for at in range(header["arguments"])]
        for at, each in enumerate(contract.arguments[: len(arguments)]):
            if arguments[at].dtype.kind == "V":  # The file has no name for BF16.
                own = each.dtypes[0] if isinstance(each, Buffer) else each.dtype
                arguments[at] = np.asarray(arguments[at]).view(own)[()]
        origin = header.get("reference"), header.get("implementation", ""), header.get("recipe")
        return cls(kernel, arguments, header["failure"], *origin, header.get("schedule"))


def _contract_in(header: _Header) -> Contract:
    if header["family"] == RecordedContract.family:
        return RecordedContract.from_header(header["contract"])
    if header["family"] not in contracts():
        raise BadInput(f"no family has the contract {header['family']!r}")
    contract: Contract = read_as(contracts()[header["family"]], header["contract"], "contract")
    return contract


def _bytes_of(buffer: Buffer) -> int:
    size = np.dtype(buffer.dtypes[0]).itemsize
    fits = buffer.width <= buffer.stride and buffer.extent * size <= MAX_BYTES
    if min(buffer.rows, buffer.width, buffer.alignment) < 1 or not fits:
        raise BadInput(f"its contract gives {buffer.name} an impossible layout")
    return buffer.rows * buffer.width * size


def _is_reference(kernel: rk.Kernel, *, same_bytes: bool) -> bool:
    if kernel.args is not None:
        return False
    try:
        own = reference_for(kernel)
    except BadInput:
        return False
    return own.contract == kernel.contract and (own.image == kernel.image or not same_bytes)


def _as_json(value: bytes | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.dtype.str, value.tobytes()
    return b64encode(value).decode()


def reference_for(kernel: rk.Kernel) -> rk.Kernel:
    """The reference kernel of this one's name and sizes, as it builds today."""
    refusals = []
    if family := family_of(kernel.contract):
        for options in family.rebuild_options(kernel):
            try:
                built = family.build(**options)
            except rk.Refused as refusal:
                refusals.append(refusal)
                continue
            if built.name == kernel.name:
                return built
    if refusals:
        raise refusals[0]
    raise BadInput(f"no reference kernel called {kernel.name} has the contract {kernel.contract}")
