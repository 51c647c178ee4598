"""`sassgate run`."""

import io
from pathlib import Path
from typing import Annotated, Any

import typer

from conformance.cli.common import FAILED, OUT, Device, Json, KernelName, Out, print_json


def run(
    cubin: Path,
    grid: Annotated[str, typer.Option(help="Blocks, such as 4 or 4,2.")],
    block: Annotated[str, typer.Option(help="Threads, such as 256 or 32,8.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help=".npy files and numbers; 2.0 is a float and 2 is not."),
    ] = None,
    kernel: KernelName = None,
    device: Device = "emulator",
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Launch a kernel of a cubin, with all checks on. Arrays that it changes are saved in --out."""
    import numpy as np

    from conformance import KernelFault, launch

    texts = arguments or []
    values = [_argument(text) for text in texts]
    arrays = {
        at: value.tobytes() for at, value in enumerate(values) if isinstance(value, np.ndarray)
    }
    try:
        launch(cubin, kernel, grid=_sizes(grid), block=_sizes(block), args=values, device=device)
    except KernelFault as fault:
        print_json({"fault": fault.kind, "message": str(fault)}) if as_json else print(fault)
        raise typer.Exit(FAILED) from None
    # Numbered, so that neither an input nor another output is ever overwritten.
    changed = {
        at: out / f"{Path(texts[at]).stem}.{at}.npy"
        for at in arrays
        if values[at].tobytes() != arrays[at]
    }
    out.mkdir(parents=True, exist_ok=True)
    for at, path in changed.items():
        np.save(path, values[at])
    if as_json:
        print_json({"fault": None, "changed": {at: str(path) for at, path in changed.items()}})
    else:
        print(
            "\n".join(f"{texts[at]} became {path}" for at, path in changed.items())
            or "nothing changed"
        )


def _sizes(text: str) -> tuple[int, ...]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise ValueError(f"{text!r} is not a launch size such as 256 or 32,8")
    return tuple(map(int, text.split(",")))


def _argument(text: str) -> Any:
    import numpy as np

    if text.lower().endswith(".npy"):
        try:
            array = np.lib.format.read_array(io.BytesIO(Path(text).read_bytes()))
        except (ValueError, EOFError) as error:
            raise ValueError(f"{text} is not a whole .npy file of numbers") from error
        # The kernel sees raw bytes, in C order and little-endian.
        return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    for number in (lambda: int(text, 16 if "x" in text.lower() else 10), lambda: float(text)):
        try:
            return number()
        except ValueError:
            continue
    raise ValueError(f"{text!r} is neither a .npy file nor a number")
