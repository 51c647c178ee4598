"""`sassgate build`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conformance.cli.common import OUT, Json, Output, as_listing, print_json, write_bytes
from encoder.errors import BadInput

if TYPE_CHECKING:
    from reference_kernels import Kernel

Lowered = Annotated[
    str | None, typer.Option(help="Lower it for sm_86, sm_90 or sm_121, as a driver needs.")
]
Tuned = Annotated[bool, typer.Option("--tuned", help="The fast kernel, not the faithful one.")]
app = typer.Typer(
    help="Build a reference kernel. --output may end in .sass, .cubin or .ptx; else it is raw.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def matmul(
    m: int,
    n: int,
    k: int,
    orientation: Annotated[str, typer.Option(help="AB, ABt or AtB.")] = "ABt",
    groups: Annotated[int | None, typer.Option(help="Dense if not given.")] = None,
    strides: Annotated[
        tuple[int, int, int] | None, typer.Option(help="Left, right and output, in elements.")
    ] = None,
    dtype: Annotated[str, typer.Option(help="float16, or if tuned bfloat16.")] = "float16",
    tuned: Tuned = False,
    arch: Lowered = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """The FP16 matrix product, accumulated in FP32."""
    from reference_kernels import build_matmul

    kernel = build_matmul(
        m, n, k, orientation=orientation, groups=groups, strides=strides, tuned=tuned, dtype=dtype
    )
    _deliver(kernel, arch, output, as_json)


@app.command()
def softmax(
    variant: Annotated[str, typer.Argument(help="Such as causal-forward-1024.")] = "forward",
    width: Annotated[int | None, typer.Option(help="If tuned, any up to 8192.")] = None,
    rows: Annotated[int | None, typer.Option(help="As many as a row is wide if not given.")] = None,
    tuned: Tuned = False,
    arch: Lowered = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Softmax over rows, forward or backward."""
    from reference_kernels import build_softmax

    _deliver(build_softmax(variant, rows=rows, width=width, tuned=tuned), arch, output, as_json)


@app.command()
def scatter(
    rows: int,
    width: int,
    destination_rows: int = 12288,
    ordered: Annotated[
        bool, typer.Option("--ordered", help="If tuned, add in source order.")
    ] = False,
    tuned: Tuned = False,
    arch: Lowered = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Atomic addition of rows into the rows that their ids name."""
    from reference_kernels import build_scatter

    _deliver(
        build_scatter(rows, width, destination_rows, tuned=tuned, ordered=ordered),
        arch,
        output,
        as_json,
    )


@app.command()
def update(
    elements: int,
    tuned: Tuned = False,
    arch: Lowered = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """A momentum step in FP64."""
    from reference_kernels import build_gradient_update

    _deliver(build_gradient_update(elements, tuned=tuned), arch, output, as_json)


def _deliver(kernel: "Kernel", arch: str | None, output: Path | None, as_json: bool) -> None:
    from encoder import disassemble
    from encoder.lowering import lower
    from encoder.ptx import to_ptx

    path = output or OUT / (f"{kernel.name}.{arch}.cubin" if arch else f"{kernel.name}.bin")
    if path.suffix == ".ptx" and arch:
        raise BadInput("PTX is for any architecture; leave --arch out")
    if arch or path.suffix == ".cubin":
        kernel = lower(kernel, arch or "sm_86")
    match path.suffix:
        case ".sass":
            contents = as_listing(disassemble(kernel.image, kernel.arch), kernel.arch).encode()
        case ".ptx":
            contents = to_ptx(kernel).encode()
        case ".cubin":
            contents = kernel.cubin(kernel.arch)
        case _:
            contents = kernel.image
    write_bytes(path, contents)
    assert kernel.telemetry
    if as_json:
        facts = {
            "name": kernel.name,
            "arch": kernel.arch,
            "sha256": kernel.sha256,
            "file": str(path),
        }
        print_json(facts | asdict(kernel.telemetry))
        return
    arguments = (f"{p.name} at {kernel.parameter_base + p.offset:#x}" for p in kernel.parameters)
    print(f"{kernel.name}: {len(kernel.instructions)} instructions, {len(kernel.image)} bytes")
    print(f"  sha256     {kernel.sha256}")
    print(f"  launch     grid {kernel.grid}, block {kernel.block}")
    print(f"  resources  {kernel.registers} registers, {kernel.shared_bytes} shared bytes")
    print(f"  arguments  {', '.join(arguments)}")
    for erratum in kernel.telemetry.errata:
        print(f"  erratum    {erratum}")
    print(f"  written to {path}")
