"""`sassgate doctor`."""

from conformance.cli.common import Json, exit_with, print_json, show


def doctor(as_json: Json = False) -> None:
    """Say what is installed, and what would keep a gate from running."""
    from conformance.hardware.diagnosis import diagnose

    found = diagnose()
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        for subject, ok, detail in found:
            show(f"{'ok' if ok else 'PROBLEM':8}{subject:16}{detail}")
    exit_with("passed" if all(each.ok for each in found) else "not run")
