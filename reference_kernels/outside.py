"""Loading a family from a user's module. What is wrong with it is bad input, and not our bug."""

from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from encoder.errors import BadInput
from reference_kernels.model.data import Data
from reference_kernels.model.family import Family
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.user_code import arose_in_sassgate, described

VARIABLE = "SASSGATE_FAMILIES"


def load_outside(name: str) -> Family:
    try:
        module = import_module(name)
    except (Exception, SystemExit) as error:
        cause = described(error, None)
        raise BadInput(f"{VARIABLE} names {name}, which cannot be imported: {cause}") from error
    family = getattr(module, "FAMILY", None)
    if not isinstance(family, Family):
        raise BadInput(f"{VARIABLE} names {name}, which has no Family called FAMILY")
    if mistake := next(_mistakes(family), None):
        raise BadInput(f"{VARIABLE} names {name}, in which {mistake}")

    @wraps(family.build)
    def build(**options: Any) -> Kernel:
        try:
            return family.build(**options)
        except (Exception, SystemExit) as error:
            if isinstance(error, BadInput) or arose_in_sassgate(error):
                raise
            cause = described(error, Path(module.__file__ or ""))
            raise BadInput(f"the builder of {name} raised {cause}") from error

    return replace(family, build=build)


def _mistakes(family: Family) -> Iterator[str]:
    for contract in family.contracts:
        if not isinstance(getattr(contract, "family", None), str):
            yield f"{contract.__name__} needs a name, as its class attribute `family`"
    has_last_block = any(
        data.last_block is not Data.last_block for data in family.contracts.values()
    )
    for member in family.members:
        if member.largest and not has_last_block:
            yield f"{member.name} lists `largest` builds, and no Data class has a `last_block`"
        listed = [member.small, *member.named.values(), *member.timed.values(), *member.largest]
        if member.counted is not None:
            listed.append(member.counted)
        if member.mutation:
            listed += [member.mutation.quick, *member.mutation.huge]
        for options in listed:
            try:
                signature(family.build).bind(**{**member.options, **options})
            except TypeError as error:
                yield f"{member.name} lists the build {dict(options)}, which does not fit: {error}"
