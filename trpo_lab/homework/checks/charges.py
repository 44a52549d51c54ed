"""From faults to the parts of the rubric that they cost. A fault is charged once."""

from dataclasses import dataclass, field

from trpo_lab.homework.checks.compare import CONVENTIONS, Fault


@dataclass
class Charge:
    """Why a part is lost."""

    titles: list[str] = field(default_factory=list)  # of the cases
    edge: bool = True  # it is lost only to slips at the edge of the contract


def charges(faults: list[Fault], part_of_mistake: str = "") -> dict[str, Charge]:
    """Where one known mistake explains every wrong result, they all go to `part_of_mistake`."""
    wrong = [fault for fault in faults if fault.aspect not in CONVENTIONS]
    found: dict[str, Charge] = {}
    for fault in faults:
        if any(_follows_from(fault, other) for other in wrong):
            continue
        is_slip = fault.aspect in CONVENTIONS
        part = fault.part if is_slip or not part_of_mistake else part_of_mistake
        charge = found.setdefault(part, Charge())
        charge.edge &= is_slip or fault.case.edge
        if fault.case.title not in charge.titles:
            charge.titles.append(fault.case.title)
    return found


def _follows_from(fault: Fault, other: Fault) -> bool:
    if fault.actual is other.actual:
        if fault.aspect == "gradient":  # a wrong value has a wrong gradient
            return other.aspect in ("value", "shape")
        return fault.aspect == "wrapped" and other.aspect == "gradient"  # `.item()` does both
    if fault.aspect in CONVENTIONS:
        return False
    if fault.case.part == "conventions":  # such a case repeats others in another dtype
        return other.case.part != "conventions" and (fault.aspect == "gradient") >= (
            other.aspect == "gradient"
        )
    return other.case.title in fault.case.rests_on
