"""The specification's verdicts on a shape, and the safe verdict that building demands."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from reference_kernels.matmul.nearest import nearest_admitted
from reference_kernels.matmul.rules import MAX_GROUPS, WORDS, Rule, RuleGroup, broken_rules
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.refusal import Refused
from reference_kernels.model.telemetry import Telemetry


@dataclass(frozen=True)
class Admission:
    """Every verdict on one shape. It is true when the shape is `safe`."""

    shape: Shape
    broken: tuple[Rule, ...]

    def _passes(self, verdict: RuleGroup) -> bool:
        return all(rule.verdict is not verdict for rule in self.broken)

    @property
    def geometry_valid(self) -> bool:
        return self._passes(RuleGroup.GEOMETRY)

    @property
    def grouping_valid(self) -> bool:
        return self._passes(RuleGroup.GROUPING)

    @property
    def row_strides_admitted(self) -> bool:
        countable = 1 <= self.shape.group_count <= MAX_GROUPS
        return self.geometry_valid and countable and self._passes(RuleGroup.STRIDES)

    @property
    def planes_fit(self) -> tuple[bool, ...]:
        groups = self.shape.group_count
        return tuple(plane > 0 and groups * plane < WORDS for plane in self.shape.plane_words)

    @property
    def failure(self) -> str | None:
        """The code with which the specification's builder would stop, if it would."""
        checked = (RuleGroup.GEOMETRY, RuleGroup.GROUPING)
        return next((verdict.value for verdict in checked if not self._passes(verdict)), None)

    @property
    def safe(self) -> bool:
        return not self.broken

    def __bool__(self) -> bool:
        return self.safe

    def refusal(self, telemetry: Telemetry | None = None) -> Refused:
        """The error for a refused shape, with the first broken rule and the nearest shape."""
        rule, shape, nearest = self.broken[0], self.shape, nearest_admitted(self.shape)
        changes = {
            field.name: getattr(nearest, field.name)
            for field in fields(shape)
            if getattr(nearest, field.name) != getattr(shape, field.name)
        }
        if changes.pop("stages", False) is None and shape.stages != nearest.stage_count:
            changes["stages"] = nearest.stage_count
        return Refused(
            rule.verdict.value,
            rule.name,
            rule.explain(shape),
            value=rule.measure(shape),
            nearest=changes,
            telemetry=telemetry,
        )


def admit(shape: Shape) -> Admission:
    return Admission(shape, broken_rules(shape))


def admit_matmul(
    m: int,
    n: int,
    k: int,
    *,
    orientation: str = "ABt",
    groups: int | None = None,
    strides: Sequence[int] | None = None,
    stages: int | None = None,
) -> Admission:
    """Judge a shape without building anything."""
    return admit(Shape(m, n, k, orientation, groups, strides, stages))
