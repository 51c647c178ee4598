"""`sassgate build`, which has a subcommand for each family."""

from dataclasses import asdict
from functools import cache
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from conformance.cli.common import OUT, Json, Output, print_json, write_bytes
from encoder.arch import ARCHS

if TYPE_CHECKING:
    from reference_kernels import Kernel
    from reference_kernels.model.family import Family, Flag

Lowered = Annotated[
    str | None, typer.Option(help=f"Lower it for one of {', '.join(ARCHS)}, as a driver needs.")
]


class _FamilyCommands(TyperGroup):
    """Loads the families only when it is used, so that other subcommands start quickly."""

    @property
    def commands(self) -> Any:
        return _commands()

    @commands.setter
    def commands(self, declared: Any) -> None:
        pass  # None is declared ahead.


app = typer.Typer(
    cls=_FamilyCommands,
    help="Build a reference kernel. --output may end in .sass, .cubin or .ptx; else it is raw.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@cache
def _commands() -> dict[str, Any]:
    from reference_kernels.families import families

    return {family.name: _command(family) for family in families()}


def _command(family: "Family") -> Any:
    def build(**options: Any) -> None:
        delivery = [options.pop(name) for name in ("arch", "output", "as_json")]
        _deliver(family.build(**options), *delivery)

    parameters = [_parameter(flag.name, _annotation(flag), flag.default) for flag in family.flags]
    parameters += [
        _parameter("arch", Lowered, None),
        _parameter("output", Output, None),
        _parameter("as_json", Json, False),
    ]
    vars(build)["__signature__"] = Signature(parameters)
    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(family.name, help=family.summary)(build)
    return typer.main.get_command(alone)


def _parameter(name: str, annotation: Any, default: Any) -> Parameter:
    given = Parameter.empty if default is ... else default
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=given)


def _annotation(flag: "Flag") -> Any:
    if flag.positional:
        return Annotated[flag.type, typer.Argument(help=flag.help or None)]
    option = f"--{flag.name.replace('_', '-')}"
    return Annotated[flag.type, typer.Option(option, help=flag.help or None)]


def _deliver(kernel: "Kernel", arch: str | None, output: Path | None, as_json: bool) -> None:
    from conformance.subjects.exporting import export

    path = output or OUT / (f"{kernel.name}.{arch}.cubin" if arch else f"{kernel.name}.bin")
    kernel, contents = export(kernel, path.suffix, arch)
    write_bytes(path, contents)
    if as_json:
        facts = {
            "name": kernel.name,
            "arch": kernel.arch,
            "sha256": kernel.sha256,
            "file": str(path),
        }
        print_json(facts | (asdict(kernel.telemetry) if kernel.telemetry else {}))
        return
    arguments = (f"{p.name} at {kernel.parameter_base + p.offset:#x}" for p in kernel.parameters)
    print(f"{kernel.name}: {len(kernel.instructions)} instructions, {len(kernel.image)} bytes")
    print(f"  sha256     {kernel.sha256}")
    print(f"  launch     grid {kernel.grid}, block {kernel.block}")
    print(f"  resources  {kernel.registers} registers, {kernel.shared_bytes} shared bytes")
    print(f"  arguments  {', '.join(arguments)}")
    for erratum in kernel.telemetry.errata if kernel.telemetry else ():
        print(f"  erratum    {erratum}")
    print(f"  written to {path}")
