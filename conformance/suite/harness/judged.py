"""What a run judges and what it excuses, as it goes to pytest and on to each worker."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
)
from conformance.subjects.implementations.outside import OutsideImplementation, load_implementation
from conformance.suite.harness.xfails import KnownFailure, read_xfails


@dataclass(frozen=True)
class Judged:
    """An implementation, and its known failures, which were read from `xfails`."""

    implementation: Implementation = field(default_factory=ReferenceImplementation)
    known: Sequence[KnownFailure] = ()
    xfails: Path | None = None

    @classmethod
    def load(
        cls,
        module: str | None,
        command: str | None,
        xfails: Path | None = None,
        claims: str | None = None,
    ) -> "Judged":
        known = read_xfails(xfails)
        return cls(
            load_implementation(module, command, json.loads(claims or "null")), known, xfails
        )

    def close(self) -> None:
        self.implementation.close()

    def excuse_for(self, test: str) -> KnownFailure | None:
        return next((each for each in self.known if each.matches(test)), None)

    def pytest_options(self) -> list[str]:
        implementation, options = self.implementation, []
        if isinstance(implementation, OutsideImplementation):
            options.append(f"--sassgate-{implementation.option}={implementation.name}")
            options.append(f"--sassgate-claims={json.dumps(implementation.claims)}")
        return options + ([f"--sassgate-xfails={self.xfails}"] if self.xfails else [])

    def brief(self, node: Any) -> None:
        """Tells an xdist worker all of it. One on another machine gets the files too."""
        briefing: dict[str, Any] = {"known": [*map(tuple, self.known)]}
        if isinstance(self.implementation, OutsideImplementation):
            spec = node.gateway.spec
            is_elsewhere = not spec.popen or bool(spec.via or spec.chdir)
            briefing["implementation"] = self.implementation.packed(with_files=is_elsewhere)
        node.workerinput["sassgate"] = briefing

    @classmethod
    def briefed(cls, workerinput: Mapping[str, Any], scratch: Path) -> "Judged":
        briefing = workerinput["sassgate"]
        known = [KnownFailure(*each) for each in briefing["known"]]
        if "implementation" not in briefing:
            return cls(known=known)
        return cls(OutsideImplementation.unpacked(briefing["implementation"], scratch), known)
