"""Why one side stopped with an error on input that the other side takes."""

import re

from sqlglot import exp

from harness.diagnose import excerpts
from harness.diagnose.claims import worded
from harness.diagnose.clues import Clues
from harness.diagnose.suspects import Alignment, Suspect
from harness.diagnose.trail import Trail
from harness.model.diagnosis import Cause, Diagnosis, Excerpt, Origin

_SEVERAL = "More than one expression could give this error."
# By a pattern for the message, the expressions that can give it.
_RAISED_BY = {
    r"(?i)by.zero": re.compile("div|intdiv|mod"),
    r"(?i)not recognized|cast|convert|parse|invalid": re.compile(r"cast|(to|strto|tsords|parse)\w+|date"),
}


def explain_failure(ours: Trail, theirs: Trail, error: str, is_ours: bool) -> Diagnosis | None:
    """Names a cause only where both the message and the SQL point to it. `is_ours`: the original failed."""
    alignment = Alignment(ours, theirs)
    clues = Clues(alignment)
    suspects = {name: alignment.on_column(name, name) for name in ours.output.listed}
    suspects[""] = alignment.on_rows()
    fitting = [
        (name, clue)
        for name, own in suspects.items()
        for clue in clues.among(own, bool(name))
        if clue.rule.error and re.search(clue.rule.error, error)
    ]
    if not fitting:
        return _placed(suspects, theirs, error) if is_ours else None
    name, clue = fitting[0]
    # A fix makes the conversion take what the original takes, which is no help where the original stops.
    new = clue.fix() if clue.rule.fix and not is_ours else ""
    fix = excerpts.fix_of(clue.theirs.piece, clue.theirs.step, new, confirmed=False) if new else None
    columns = (name,) if name else ()
    cause = Cause(
        clue.rule.name, worded(clue.rule.why, clue.dialect), columns, fix=fix, advice=clue.rule.advice
    )
    basis = _SEVERAL * (len({one.suspect for _, one in fitting}) > 1)
    sides = excerpts.of_original(clue.suspect.ours), excerpts.of_conversion(clue.theirs.step)
    return Diagnosis((cause,), (Origin(*sides, columns, basis=basis, causes=(cause,)),))


def _placed(suspects: dict[str, list[Suspect]], theirs: Trail, error: str) -> Diagnosis | None:
    """With no known cause: the original's step that can give the error, or else one that was reworded."""
    kinds = [kind for message, kind in _RAISED_BY.items() if re.search(message, error)]

    def can_raise(node: exp.Expr) -> bool:
        return any(kind.fullmatch(part.key) for part in node.walk() for kind in kinds)

    steps = {
        one: name for name, own in suspects.items() for one in own if one.ours.nodes and not one.is_added
    }
    risky = [one for one in steps if any(map(can_raise, one.ours.nodes))]
    found = [one for one in risky or steps if one.wording] or risky
    if not found:
        return None
    first = max(found, key=lambda one: one.wording)
    basis = _SEVERAL * (len({one.ours for one in found}) > 1)
    converted = excerpts.of_conversion(first.theirs) if first.theirs else Excerpt("", theirs.output.at)
    origin = Origin(
        excerpts.of_original(first.ours),
        converted,
        (steps[first],) if steps[first] else (),
        basis=basis if risky else "The conversion words this step differently, so it is the likeliest place.",
    )
    return Diagnosis((), (origin,))
