"""The names that compilers give to targets, such as `sm_90a`, and the GPUs that load their code."""

from encoder.arch.known import KNOWN
from encoder.arch.record import Arch


def sm_of(target: str) -> int:
    """90 for `sm_90` or `sm_90a`."""
    return int(target.removeprefix("sm_").rstrip("af"))


def build_of(target: str | None) -> str:
    """The letter that a target ends in, if any."""
    return target[-1] if target and target[-1] in "af" else ""


def loads_on(target: str, gpu_sm: int) -> bool:
    """Published: a cubin runs on its own major version, from its own minor version up.

    An `a` build runs on its own version alone.
    """
    sm = sm_of(target)
    if build_of(target) == "a":
        return sm == gpu_sm
    return sm // 10 == gpu_sm // 10 and sm <= gpu_sm


def newest_for(gpu_sm: int) -> Arch | None:
    """The newest of our architectures whose code that GPU loads."""
    fitting = (arch for arch in KNOWN if loads_on(arch.name, gpu_sm))
    return max(fitting, key=lambda arch: arch.sm, default=None)
