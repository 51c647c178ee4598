"""Puts the stand-in behind the real libraries' own names.

STAND_IN holds its settings as JSON. Each call is first bound to the real function's signature, and
a function that the stand-in lacks raises, so nothing can change a setting unnoticed.
"""

import ctypes
import inspect
import json
import os
import sys
import uuid
from functools import cache
from types import SimpleNamespace

SETTINGS = json.loads(os.environ.get("STAND_IN", "{}"))
ARCHS = SETTINGS.get("gpus", ["sm_90"])
UUIDS = [str(uuid.UUID(int=0xABCD << 64 | number)) for number in range(len(ARCHS))]
UNCHANGED = ("nvmlErrorString", "nvmlExceptionClass", "nvmlStructToFriendlyObject")


def log(*words):
    if path := SETTINGS.get("log"):
        with open(path, "a") as file:  # noqa: PTH123
            print(*words, file=file)


def replace_functions(module, prefix, stand_in):
    def imitation(name, real):
        def call(*arguments):
            inspect.signature(real).bind(*arguments)
            log(name)
            return getattr(stand_in(), name)(*arguments)

        return call

    for name, real in list(vars(module).items()):
        if name.startswith(prefix) and name[len(prefix)].isupper() and inspect.isroutine(real):
            setattr(module, name, real if name in UNCHANGED else imitation(name, real))


@cache
def driver():
    from tests.standin.driver import StandInDriver

    sys.modules["torch"] = None  # As a peer, a real one would look for a real GPU.
    return StandInDriver()


@cache
def nvml():
    from tests.standin.nvml import Nvml

    return Nvml()


def install():
    import pynvml
    from cuda import pathfinder
    from cuda.bindings import driver as bindings

    replace_functions(bindings, "cu", driver)
    replace_functions(pynvml, "nvml", nvml)
    bindings.STAND_IN = True

    def find(name):
        if not SETTINGS.get("cublas", True):
            raise RuntimeError(f"{name} is not installed")
        return SimpleNamespace(abs_path="stand-in cublas")

    real_library = ctypes.CDLL
    pathfinder.load_nvidia_dynamic_lib = find
    ctypes.CDLL = lambda path, *rest, **more: (
        driver() if path == "stand-in cublas" else real_library(path, *rest, **more)
    )
