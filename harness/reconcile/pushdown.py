"""Between two engines: each sums up its own rows, and only the buckets that differ travel."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.model.columns import Kind
from harness.model.comparison import Comparison, RowCounts
from harness.model.problems import Problem
from harness.model.rules import Rules
from harness.reconcile.algorithm import compare_tables, conclude
from harness.reconcile.duck import Duck
from harness.reconcile.keys import key_candidates
from harness.reconcile.pairing import Pair, Pairing, pair_columns
from harness.reconcile.places import Place
from harness.reconcile.portable import is_portable
from harness.reconcile.remote import Buckets, Remote
from harness.warehouses.files.database import Database, Table, explained, quote

METHOD = "pushed down"
_FINER = 32
_MOST_LISTED_BUCKETS = 100_000
_FEW_ROWS = 1_000  # fewer are fetched without a further question
_SEAL = "harness: seal"


@dataclass(frozen=True)
class _Fingerprints:
    rows: tuple[int, int]
    differing: Buckets
    share: float  # of the rows, that is in the differing buckets
    busy: list[Pair]  # columns whose own sums differ in most buckets
    unique: list[Pair]


@dataclass(frozen=True)
class _Plan:
    """What has to travel: the rows of some buckets (None: of all), and some columns of all other rows."""

    within: Buckets | None = None
    streamed: Sequence[Pair] = ()
    rows: tuple[int, int] | None = None
    unique: Sequence[Pair] = ()
    notices: tuple[str, ...] = ()


def compare_places(
    database: Database, places: Sequence[Place], rules: Rules, zone: str, differences: Path | None
) -> Comparison:
    pairing = pair_columns(places[0].columns, places[1].columns, rules)
    if not pairing.pairs:
        raise Problem("The two sides have no column in common that could be compared.")
    exchange = _Exchange(database, places, pairing, rules, zone)
    try:
        plan = exchange.plan(may_seal=differences is None)
    except Problem as problem:
        plan = _Plan(notices=(f"Every row was fetched, since a fingerprint failed: {problem}",))
    if plan.rows and plan.within and not (plan.within.chosen or plan.streamed or differences):
        return conclude(pairing, rules, RowCounts(*plan.rows), METHOD)
    tables = exchange.fetch(plan)
    key = (*pairing.key, _SEAL) if plan.streamed else pairing.key
    local_rules = Rules(key, rules.tolerances, normalise=rules.normalise)
    found = compare_tables(Duck(database), tables, local_rules, zone, differences)
    repeated = conclude(
        pair_columns(tables[0].columns, tables[1].columns, local_rules), rules, found.rows, METHOD
    )
    rows = replace(found.rows, source=plan.rows[0], target=plan.rows[1]) if plan.rows else found.rows
    whole = conclude(pairing, rules, rows, METHOD)
    return replace(
        _without_seal(found),
        verdict=whole.verdict if whole.schema else found.verdict,
        rows=rows,
        schema=whole.schema + found.schema,
        notices=(*whole.notices, *plan.notices, *(n for n in found.notices if n not in repeated.notices)),
        rules=whole.rules,
        suggested_key=tuple(pair.name for pair in plan.unique[:1]) if plan.within else found.suggested_key,
        method=METHOD,
    )


class _Exchange:
    def __init__(
        self, database: Database, places: Sequence[Place], pairing: Pairing, rules: Rules, zone: str
    ) -> None:
        self._database = database
        self._pairs = pairing.pairs
        self._portable = [p for p in pairing.pairs if is_portable(p.source.type, p.target.type, zone)]
        self._steady = [pair for pair in self._portable if not (pair.tolerance or pair.normalise)]
        self._key = [pair for pair in pairing.pairs if pair.name in pairing.key]
        place_by = [pair for pair in self._key if pair in self._steady] or self._steady
        self._remotes = [
            Remote(
                side,
                place.dialect,
                place.relation(side, pairing, rules),
                pairing.pairs,
                place_by,
                place.fetch,
            )
            for side, place in enumerate(places)
        ]
        self._cancels = [place.cancel for place in places]
        self._at_once = len({id(place.connection) for place in places})

    def plan(self, may_seal: bool) -> _Plan:
        """Ask each side one question where the tables are equal, and otherwise two at most."""
        may_seal = may_seal and bool(self._key) and all(pair in self._steady for pair in self._key)
        streamed = [pair for pair in self._pairs if pair not in self._portable]
        values = len(self._pairs) - len(self._key)
        if not self._steady or (streamed and not (may_seal and len(streamed) < values)):
            return _Plan()
        first = found = self._fingerprints(self._portable)
        if first.differing.chosen and max(first.rows) <= _FEW_ROWS:
            return _Plan()
        if first.share > 0.5:
            streamed += first.busy
            if not (may_seal and first.busy and len(streamed) < values):
                return _Plan()
            found = self._fingerprints(
                [p for p in self._portable if p not in streamed], first.differing.count
            )
        elif 0 < len(first.differing.chosen) <= _MOST_LISTED_BUCKETS:
            unique = [] if self._key else key_candidates(self._steady)[:3]
            found = self._fingerprints(
                self._portable, first.differing.count * _FINER, first.differing, unique
            )
            if not found.differing.chosen:
                raise Problem("a table changed while it was being read.")
        if len(found.differing.chosen) > _MOST_LISTED_BUCKETS:
            return _Plan()
        return _Plan(found.differing, streamed, first.rows, found.unique)

    def fetch(self, plan: _Plan) -> list[Table]:
        def query(remote: Remote) -> str:
            if plan.streamed and plan.within:
                return remote.sealed_rows([*self._key, *plan.streamed], plan.within)
            return remote.whole_rows(plan.within)

        tables = []
        for side, name in enumerate(self._ask(query)):
            columns = [
                f"c{at}{'::JSON' * (pair.sides[side].type.kind is Kind.JSON)} AS {quote(pair.name)}"
                for at, pair in enumerate(self._pairs)
            ]
            columns += [f"seal::VARCHAR AS {quote(_SEAL)}"] * bool(plan.streamed)
            sql = f"(SELECT {', '.join(columns)} FROM {name})"
            tables.append(Table(sql, self._database.describe(sql)))
        return tables

    def _ask(self, query: Callable[[Remote], str]) -> list[str]:
        def ask(remote: Remote) -> str:
            with explained(), self._database.for_thread() as database:
                return remote.fetch(database, query(remote))

        with ThreadPoolExecutor(self._at_once) as pool:
            try:
                return list(pool.map(ask, self._remotes))
            except KeyboardInterrupt:
                for cancel in self._cancels:
                    cancel()
                raise

    def _fingerprints(
        self,
        pairs: Sequence[Pair],
        buckets: int = 0,
        within: Buckets | None = None,
        unique: Sequence[Pair] = (),
    ) -> _Fingerprints:
        source, target = self._ask(lambda remote: remote.fingerprints(pairs, buckets, within, unique))
        both = f"(SELECT 1 AS sign, * FROM {source} UNION ALL SELECT -1, * FROM {target})"
        flags = "".join(f", min(unique{at})" for at in range(len(unique)))
        [(count, ours, theirs, *is_unique)] = self._database.rows(
            "SELECT coalesce(min(buckets_in_all), 1)::BIGINT, coalesce(sum(n) FILTER (sign = 1), 0)::BIGINT, "
            f"coalesce(sum(n) FILTER (sign = -1), 0)::BIGINT{flags} FROM {both}"
        )
        hinted = [] if buckets else [pair for pair in pairs if pair not in self._key]
        hints = "".join(
            f", sum(sign * try_cast(h{self._pairs.index(pair)}_sum AS DECIMAL(30, 12))) <> 0 AS h{at}"
            for at, pair in enumerate(hinted)
        )
        differing = self._database.keep(
            f"SELECT bucket::BIGINT % {count} AS number, sum(n) AS size, sum(sign * n) = 0 AS level{hints} "
            f"FROM {both} GROUP BY number HAVING sum(sign * n) <> 0 OR sum(hashed) <> sum(n) "
            "OR sum(sign * s1_sum::HUGEINT) <> 0 OR sum(sign * s16_sum::HUGEINT) <> 0"
        )
        busy = "".join(f", count_if(level AND h{at}) * 4 > count_if(level)" for at in range(len(hinted)))
        [(chosen, size, *is_busy)] = self._database.rows(
            f"SELECT list(number), sum(size){busy} FROM {differing}"
        )
        return _Fingerprints(
            (ours, theirs),
            Buckets(count, chosen or []),
            float(size or 0) / max(ours + theirs, 1),
            [pair for pair, flag in zip(hinted, is_busy, strict=True) if flag],
            [pair for pair, flag in zip(unique, is_unique, strict=True) if flag],
        )


def _without_seal(found: Comparison) -> Comparison:
    def unsealed(cells: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in cells.items() if name != _SEAL}

    return replace(
        found,
        key=tuple(name for name in found.key if name != _SEAL),
        compared=unsealed(found.compared),
        sample=tuple(
            replace(row, source=unsealed(row.source), target=unsealed(row.target)) for row in found.sample
        ),
    )
