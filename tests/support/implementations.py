"""Small outside implementations, as the text of a file."""

from pathlib import Path
from textwrap import dedent

_IMPORTS = "import reference_kernels as rk\nfrom encoder import assemble, disassemble\n"
SCATTER = """
def build_scatter(*sizes, **options):
    return rk.build_scatter(*sizes, **options).image
"""
LOST_WAIT = """
def build_scatter(*sizes, **options):
    text = disassemble(rk.build_scatter(*sizes, **options).image)
    return assemble(text.replace("B----4-", "B------"))
"""


def write(source, path="mine.py"):
    Path(path).write_text(_IMPORTS + dedent(source))
