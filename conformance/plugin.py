"""The pytest plugin. It is opt-in: pass `-p conformance.plugin`."""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast

import pytest

from conformance.shadowing import shadowed
from conformance.suite.harness.profiles import EXAMPLES, load_profile

if TYPE_CHECKING:
    from conformance.subjects.implementations.implementation import Implementation
    from conformance.suite.harness.op_tracking import OpTracker
    from conformance.suite.harness.recorder import Evidence


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sassgate")
    group.addoption(
        "--sassgate-profile",
        choices=[*EXAMPLES],
        default=os.environ.get("SASSGATE_PROFILE", "quick"),
        help="how many examples each property gets (default: $SASSGATE_PROFILE, or quick)",
    )
    group.addoption(
        "--sassgate-out",
        type=Path,
        default=Path("sassgate-out"),
        help="the folder for results and saved failures (default: sassgate-out)",
    )
    group.addoption(
        "--sassgate-baselines",
        type=Path,
        default=Path("sassgate-baselines.json"),
        help="the pinned baselines of the perf gates (default: sassgate-baselines.json)",
    )
    group.addoption(
        "--sassgate-seconds",
        type=float,
        help="after this long, mark the remaining GPU gates as not run",
    )
    group.addoption(
        "--sassgate-implementation",
        metavar="MODULE",
        help="judge this Python file or module, in place of the reference kernels",
    )
    group.addoption(
        "--sassgate-implementation-command",
        metavar="COMMAND",
        help="judge this program, which reads and writes lines of JSON",
    )
    # What `sassgate check` has found out about the implementation already.
    group.addoption("--sassgate-claims", help=argparse.SUPPRESS)
    group.addoption("--sassgate-xfails", type=Path, help="the file that lists known failures")
    group.addoption(
        "--sassgate-require-frozen",
        action="store_true",
        help="fail a kernel that has no frozen digest, and a frozen one that is no longer offered",
    )
    group.addoption(
        "--sassgate-triton",
        metavar="ARCH",
        help="compile all Triton code for this target, such as sm_86, and run it on the emulator",
    )
    group.addoption("--sassgate-no-table", action="store_true", help="do not print the verdicts")


def pytest_configure(config: pytest.Config) -> None:
    if problems := shadowed():
        raise pytest.UsageError("\n".join(problems))
    profile = config.getoption("sassgate_profile")
    if profile not in EXAMPLES:
        raise pytest.UsageError(f"SASSGATE_PROFILE is {profile!r}; use {', '.join(EXAMPLES)}")
    out = config.invocation_params.dir / config.getoption("sassgate_out")
    if not config.getoption("hypothesis_profile", None):
        load_profile(profile, out)
    config.addinivalue_line("markers", "gate(name): the column of the report that a test fills")
    config.addinivalue_line("markers", "subject(name): the row of the report that a test fills")
    config.addinivalue_line("markers", "gpu: needs a GPU; left out unless -m names it")
    config.addinivalue_line("markers", "perf: a GPU gate on speed")
    config.addinivalue_line("markers", "reference_only: left out for an outside implementation")
    config.addinivalue_line(
        "markers", "known_failure: set on the gates that --sassgate-xfails lists"
    )

    # Imported only now, since it needs the packages that were just checked for shadowing.
    from conformance.judge.errors import INPUT_ERRORS
    from encoder.vendor import ToolMissing
    from reference_kernels.families import families
    from reports.files import cause_of
    from reports.text import printable

    try:
        families()  # Or each file of gates would fail on it, as it is collected.
        _register(config, profile, out)
    except (*INPUT_ERRORS, ToolMissing) as error:
        raise pytest.UsageError(printable(cause_of(error))) from error


def _register(config: pytest.Config, profile: str, out: Path) -> None:
    from conformance.suite.harness.asking import Asking
    from conformance.suite.harness.judged import Judged
    from conformance.suite.harness.op_reports import OpReports
    from conformance.suite.harness.recorder import Recorder
    from conformance.suite.harness.selection import GpuSelection
    from conformance.suite.harness.shrinking import ShrinkLimit

    if hasattr(config, "workerinput"):
        scratch = TemporaryDirectory(prefix="sassgate-")
        config.add_cleanup(scratch.cleanup)
        judged = Judged.briefed(config.workerinput, Path(scratch.name))
    else:
        names = ("implementation", "implementation_command", "xfails", "claims")
        judged = Judged.load(*(config.getoption(f"sassgate_{name}") for name in names))
    config.add_cleanup(judged.close)
    config.pluginmanager.register(Recorder(config, profile, out, judged), "sassgate-recorder")
    config.pluginmanager.register(GpuSelection(config), "sassgate-gpu")
    config.pluginmanager.register(ShrinkLimit(), "sassgate-shrinking")
    config.pluginmanager.register(Asking(judged), "sassgate-asking")
    config.pluginmanager.register(OpReports(config, out), "sassgate-ops")
    # Now, since a module may ask Triton for its device as it is collected.
    if (arch := config.getoption("sassgate_triton")) is not None:
        from conformance.ops.triton.emulation import emulate_triton

        config.add_cleanup((emulation := ExitStack()).close)
        emulation.enter_context(emulate_triton(arch))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Looks for shadowed packages again, since collecting puts each test's folder on the path."""
    for problem in shadowed():
        terminalreporter.write_line(f"sassgate: {problem}")


_DEVICES = [
    "emulator",
    pytest.param("gpu", marks=pytest.mark.gpu(route="native")),
    pytest.param("gpu-ptx", marks=pytest.mark.gpu(route="ptx")),
]


@pytest.fixture(scope="session", params=_DEVICES)
def device(request: pytest.FixtureRequest) -> str:
    """What to pass as `device` to `conformance.run`. A test that takes it runs on each."""
    return str(request.param)


_TIMED = pytest.param("gpu", marks=[pytest.mark.gpu(route="native"), pytest.mark.perf])


@pytest.fixture(params=["emulator", _TIMED])
def track_op(request: pytest.FixtureRequest) -> "OpTracker":
    """`track_op(run, reference, inputs, sizes)` holds counts or speed to a baseline."""
    from conformance.suite.harness.op_tracking import OpTracker

    config = request.config
    paths = (config.getoption(f"sassgate_{name}") for name in ("out", "baselines"))
    return OpTracker(request.param, *(config.invocation_params.dir / each for each in paths))


@pytest.fixture(scope="session")
def implementation(pytestconfig: pytest.Config) -> "Implementation":
    """What the run judges: the reference kernels, unless an option names something else."""
    asking: Any = pytestconfig.pluginmanager.get_plugin("sassgate-asking")
    return cast("Implementation", asking.implementation)


@pytest.fixture(scope="session")
def evidence(pytestconfig: pytest.Config) -> "Evidence":
    """Takes a test's notes, largest error and digests, for the report.

    One object, emptied before each test, since hypothesis objects to narrower fixtures.
    """
    recorder: Any = pytestconfig.pluginmanager.get_plugin("sassgate-recorder")
    return cast("Evidence", recorder.evidence)
