"""How often each admission rule was the one that refused a shape."""

from collections import Counter

from reference_kernels.matmul.admission import Admission

decisions: Counter[str] = Counter()


def count_decision(admission: Admission) -> None:
    if admission.broken:
        decisions[admission.broken[0].name] += 1
