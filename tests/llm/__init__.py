"""Triton kernels of a language model's forward and backward pass, and bugs to plant in them."""

import importlib.util
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import conformance

MODULES = ("norms", "activations", "losses", "embeddings", "products", "attention", "updates")


class Case(NamedTuple):
    """An op. `usual` is the one size at which a conventional test might try it."""

    run: object
    reference: object
    inputs: dict
    sizes: dict
    usual: dict
    outputs: tuple | None = None

    def verify(self, **options):
        given = {"sizes": self.sizes, "arrays": "torch", "outputs": self.outputs} | options
        return conformance.verify_op(self.run, self.reference, self.inputs, **given)


def cases():
    modules = (import_module(f"{__name__}.{each}") for each in MODULES)
    return {name: case for module in modules for name, case in module.CASES.items()}


def with_bug(bug, folder):
    """The bug's case, from a copy of its module in which the one text is replaced."""
    home = Path(import_module(cases()[bug.case].run.__module__).__file__)
    source = home.read_text()
    assert source.count(bug.old) == 1, f"{bug.old!r} is {source.count(bug.old)} times in {home}"
    (path := Path(folder, home.name)).write_text(source.replace(bug.old, bug.new))
    spec = importlib.util.spec_from_file_location(home.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.CASES[bug.case]
