"""Weighs the traps in the SQL against the differing rows, and tries their fixes."""

from collections.abc import Callable, Iterator, Sequence

from harness.diagnose.causes.numbers import FLOATS_NEAR
from harness.diagnose.causes.rule import ANY, Clue, Proof
from harness.diagnose.claims import LEAST_SHARE, Claim, Claims
from harness.diagnose.clues import Clues
from harness.diagnose.decimals import rests_on_other_decimals
from harness.diagnose.differences import ROWS, Facts
from harness.diagnose.experiments import Experiments, Trial
from harness.diagnose.program import Patch
from harness.diagnose.ranking import Ranking
from harness.diagnose.suspects import Wording
from harness.model.columns import Kind

_MOST_TRIALS, _MOST_RESTORED = 3, 2
_OF_DIGITS = ("decimal-scale", "rounding", "float-precision")


class Weighing:
    def __init__(
        self, claims: Claims, ranking: Ranking, experiments: Experiments, may_go_on: Callable[[], bool]
    ) -> None:
        self._claims, self._found, self._ranking = claims, claims.found, ranking
        self._experiments, self._may_go_on = experiments, may_go_on
        self._clues = Clues(ranking.alignment)
        self._on_rows = self._clues.among(ranking.rows)
        self._on_values = {n: self._clues.among(ranking.values(n), n != ROWS) for n in ranking.differing}
        self._held: dict[int, Clue] = {}  # named only if no fix shows another cause
        self._from_decimals: set[int] = set()  # floats whose cells say nothing of the cause
        self._tried: dict[Patch, bool] = {}  # whether each cured anything

    def weigh(self) -> None:
        columns = [column for column in self._ranking.differing if column != ROWS]
        for column in columns:
            self._doubt_float_order(column)
            self._by_cells(column)
        self._ranking.explained = set(columns) - set(self._found.open())
        for column in self._found.open():
            self._hold(column, Proof.ALONE)
            if column not in self._held and column != ROWS and not self._ranking.blames_rows(column):
                self._by_patterns(column)
            self._hold(column, Proof.LAST)
        self._experiment()
        for column, clue in self._held.items():
            claim = self._claim_of(clue, column)
            if claim.patch in self._tried or not clue.rule.fix:
                claim.fix, claim.patch = "", None
            self._claims.add(claim, "" if clue.test == ANY else self._found.passing(column, clue.test))

    def by_late_patterns(self) -> None:
        """For columns whose rows were under suspicion, unless a change in the SQL accounts for them."""
        for column in self._found.open().keys() - {ROWS}:
            first = self._ranking.ranked(column)[:1]
            if not (self._ranking.blames_rows(column) and first[0].wording is Wording.OTHER):
                self._by_patterns(column)

    def tell_apart(self, column: int) -> None:
        """Of several reworded steps, the faulty one is that whose original wording ends the difference."""
        ranking = self._ranking
        rivals = [one for one in ranking.ranked(column) if one.wording is Wording.OTHER]
        most = max((ranking.evidence[column, one] for one in rivals), default=0)
        rivals = [one for one in rivals if ranking.evidence[column, one] == most]
        if len({one.at for one in rivals}) < 2 or ranking.restored.intersection(rivals):
            return
        patches = [(one, patch) for one in rivals if (patch := self._clues.as_in_the_original(one))]
        for suspect, patch in patches[:_MOST_RESTORED]:
            trial = self._experiments.run([patch]) if self._may_go_on() else None
            if trial and (cured := trial.cured(column)) and self._found.count(cured):
                ranking.restored.add(suspect)
                return
            # A rewording that changes no row is harmless.
            if trial and trial.after and trial.after.comparison.rows == self._found.comparison.rows:
                ranking.evidence[column, suspect] -= 1

    def _doubt_float_order(self, column: int) -> None:
        """Decimals that differ leave the same mark on a float, and a tolerance would hide their fault."""
        found, alignment = self._found, self._ranking.alignment
        if set(found.kinds(column)) != {Kind.FLOAT} or found.shares(column, [FLOATS_NEAR])[0] < LEAST_SHARE:
            return
        names = found.names[column], self._ranking.their_name(column)
        if rests_on_other_decimals(alignment.ours, names[0], alignment.theirs, names[1]):
            self._from_decimals.add(column)
            self._on_values[column] = [one for one in self._on_values[column] if one.rule.name in _OF_DIGITS]

    def _by_cells(self, column: int) -> None:
        clues = [clue for clue in self._on_values[column] if clue.rule.proof is Proof.CELLS]
        while clues and column in self._found.open():
            shares = self._found.shares(column, [clue.test for clue in clues])
            clues = [clue for clue, share in zip(clues, shares, strict=True) if share >= LEAST_SHARE]
            if clues:
                claim = self._claim_of(clue := clues.pop(0), column)
                if claim.patch or not self._ranking.blames_rows(column):
                    self._claims.add(claim, self._found.passing(column, clue.test))

    def _by_patterns(self, column: int) -> None:
        if column in self._from_decimals:
            return
        name = self._ranking.their_name(column)
        theirs = self._ranking.alignment.theirs
        field = theirs.column(name)
        last = theirs.steps_behind([field])[-1:]
        if field and not last:  # It is only passed on, perhaps under another name.
            name = theirs.copies(field)[-1].name
        piece = last[0].pieces[0] if last and last[0].inputs else None
        for claim in self._claims.by_patterns(column, lambda: piece.text if piece else name.lower()):
            if piece and claim.fix:
                claim.patch, claim.step = Patch(piece, claim.fix), last[0]

    def _hold(self, column: int, proof: Proof) -> None:
        if column in self._held or column not in self._found.open():
            return
        clues = self._on_values[column] + (self._on_rows if proof is Proof.ALONE else [])
        for clue in (clue for clue in clues if clue.rule.proof is proof and self._is_alone(clue, column)):
            if clue.test == ANY or (
                column != ROWS and self._found.shares(column, [clue.test])[0] >= LEAST_SHARE
            ):
                self._held[column] = clue
                return

    def _is_alone(self, clue: Clue, column: int) -> bool:
        values, first = self._ranking.values(column), self._ranking.ranked(column)[0]
        if clue.suspect in values:
            is_beaten = first not in values and first.wording is Wording.OTHER
            return not is_beaten and self._clues.stands_alone(clue, values)
        others = (one for one in (*values, *self._ranking.rows) if one is not clue.suspect)
        is_beaten = any(one.wording is Wording.OTHER for one in others) or bool(values and column != ROWS)
        return not is_beaten and self._clues.stands_alone(clue, [clue.suspect])

    def _claim_of(self, clue: Clue, column: int) -> Claim:
        clue.facts = self._found.facts(column) if column != ROWS else Facts()
        claim = self._claims.of_rule(clue.rule, column, clue.facts)
        claim.clue, claim.suspect, claim.fix = clue, clue.suspect, clue.fix()
        if claim.fix and clue.theirs.piece.code is clue.theirs.step.code:
            claim.patch, claim.step = Patch(clue.theirs.piece, claim.fix), clue.theirs.step
        return claim

    def _experiment(self) -> None:
        """Each trial holds the fixes that stand so far, and a new guess for the differences that are left."""
        for _ in range(_MOST_TRIALS):
            standing = [claim for claim in self._claims.made if claim.patch]
            unchecked = [claim for claim in standing if claim.patch not in self._tried]
            guesses = self._guesses([claim.patch for claim in standing if claim.patch])
            patches = _apart([claim.patch for claim in (*standing, *guesses) if claim.patch])
            if not (unchecked or guesses) or not self._may_go_on():
                break
            if not (trial := self._experiments.run(patches)):
                if not (guesses and unchecked):
                    break
                trial = Trial(self._found)  # The guess may be what cannot run, so the rest get another turn.
            is_spoilt = trial.after is None and bool(guesses) and bool(unchecked)
            for claim in (one for one in unchecked if one.patch in patches and not is_spoilt):
                self._check(claim, trial)
            for guess in guesses:
                self._try(guess, trial)
        for claim in self._claims.made:
            if claim.clue and not claim.clue.rule.fix and not claim.confirmed:
                claim.fix, claim.patch = "", None

    def _check(self, claim: Claim, trial: Trial) -> None:
        assert claim.patch
        ids, cured = self._found.where([claim.number]), trial.cured(claim.column)
        mended = self._found.count(f"({ids}) INTERSECT ({cured})") if cured else 0
        self._tried[claim.patch] = bool(mended)
        claim.confirmed = mended == self._found.count(ids)
        if mended and claim.clue:
            self._found.claim(claim.number, claim.column, cured)
        elif not mended:
            claim.fix, claim.patch = "", None
            if claim.clue and not self._is_alone(claim.clue, claim.column) and claim.clue.test != ANY:
                self._claims.withdraw(claim)

    def _try(self, guess: Claim, trial: Trial) -> None:
        assert guess.clue
        assert guess.patch
        self._tried[guess.patch] = False
        reaches_rows = guess.suspect in self._ranking.rows
        for column in self._found.open() if reaches_rows else [guess.column]:
            claim = self._claim_of(guess.clue, column)
            if (cured := trial.cured(column)) and self._claims.add(claim, cured):
                claim.confirmed = self._tried[guess.patch] = True
                self._held.pop(column, None)

    def _guesses(self, standing: Sequence[Patch]) -> list[Claim]:
        """One for each column, or else a single one about the rows, since that could cure any column."""
        guesses: list[Claim] = []
        for column in self._found.open():
            if guess := next(
                self._candidates(column, [*standing, *(g.patch for g in guesses if g.patch)]), None
            ):
                if guess.suspect in self._ranking.rows:
                    return guesses or [guess]
                guesses.append(guess)
        return guesses

    def _candidates(self, column: int, standing: Sequence[Patch]) -> Iterator[Claim]:
        """The likeliest step first and, within a step, the innermost call."""
        ranked, held = self._ranking.ranked(column), self._held.get(column)
        is_edited = ranked[0].wording is Wording.OTHER
        clues = [
            clue
            for clue in (*self._on_values[column], *self._on_rows)
            if (clue.suspect.wording or not is_edited) and self._is_worth_trying(clue, column)
        ]
        clues.sort(key=lambda c: (ranked.index(c.suspect), c.rule.proof is not Proof.FIX, len(c.theirs.text)))
        for clue in filter(None, (held, *clues)):
            claim = self._claim_of(clue, column)
            if (
                claim.patch
                and claim.patch not in self._tried
                and claim.patch in _apart([*standing, claim.patch])
            ):
                yield claim

    def _is_worth_trying(self, clue: Clue, column: int) -> bool:
        """Where the cells are the very results of a call, a mark that they lack rules its cause out."""
        rule, last = clue.rule, self._ranking.values(column)[-1:]
        is_direct = column != ROWS and clue.suspect in last and clue.theirs.piece in clue.theirs.step.pieces
        has_fix = bool(rule.fix) or rule.proof is Proof.FIX
        return has_fix and rule.fix_is_proof and not (is_direct and clue.test != ANY)


def _apart(patches: Sequence[Patch]) -> list[Patch]:
    kept: list[Patch] = []
    for patch in patches:
        if not any(patch.piece.overlaps(other.piece) for other in kept):
            kept.append(patch)
    return kept
