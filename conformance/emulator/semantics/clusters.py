"""The barrier of a cluster."""

from conformance.emulator.semantics.control_flow import transfers
from conformance.emulator.semantics.registry import executes
from conformance.emulator.step import Step
from conformance.emulator.threads import clusters


@executes("UCGABAR_ARV")
def arrive(step: Step) -> None:
    step.require_known_lanes()
    clusters.arrive(step.machine, step.lanes)


@transfers("UCGABAR_WAIT")
def wait(step: Step) -> int:
    step.require_known_lanes()
    return clusters.wait(step.machine, step.lanes)
