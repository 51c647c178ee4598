"""Hypothesis profiles: how many examples each property gets, and which."""

from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis.database import DirectoryBasedExampleDatabase

from conformance.judge.drawing import keep_hypothesis_files_in

EXAMPLES = {"quick": 25, "seeded": 50, "thorough": 500}


def load_profile(name: str, out: Path) -> None:
    """Loads a profile. `seeded` always draws the same examples; the rest replay failures first."""
    keep_hypothesis_files_in(out)
    seeded = name == "seeded"
    # With CI set, a profile would inherit `derandomize` and no database, so both are spelled out.
    settings.register_profile(
        f"sassgate-{name}",
        max_examples=EXAMPLES[name],
        derandomize=seeded,
        database=None if seeded else DirectoryBasedExampleDatabase(out / "examples"),
        deadline=None,
        report_multiple_bugs=False,
        # Explaining reruns a failure hundreds of times, mostly to blame a line of the emulator.
        phases=[each for each in Phase if each is not Phase.explain],
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile(f"sassgate-{name}")


def set_examples(count: int) -> None:
    """Give the loaded profile another count. It applies to properties imported after this."""
    settings.register_profile("sassgate-fuzz", settings(), max_examples=count)
    settings.load_profile("sassgate-fuzz")


def allow_refusals() -> None:
    """Lets a property's examples be mostly refused, as an outside builder may refuse them."""
    unchecked = [*settings().suppress_health_check, HealthCheck.filter_too_much]
    settings.register_profile("sassgate-outside", settings(), suppress_health_check=unchecked)
    settings.load_profile("sassgate-outside")


def examples(share: float = 1) -> int:
    """A share of the profile's example count, for a property that is unusually cheap or costly."""
    return max(2, round(share * settings().max_examples))
