"""Seeded random statements give what they give on a table of DuckDB's own. SQL_SEEDS=N tries more."""

import os
import random
from collections import Counter

import duckdb
import pytest
from harness import BINARY
from sql import results

SEEDS = range(int(os.environ.get("SQL_SEEDS", 2)))
COLUMNS = "id BIGINT, p INTEGER, n INTEGER, s VARCHAR, l INTEGER[]"
LAYOUTS = {
    "plain": "",
    "partitioned": "PARTITIONED BY (p)",
    "keyed": "KEY (id)",
    "precombined": "KEY (id) PRECOMBINE (n) PARTITIONED BY (p)",
    "on-write": "KEY (id) PARTITIONED BY (p) WITH ('merge' = 'on-write')",
    "plain-on-write": "WITH ('merge' = 'on-write')",
}


class Statements:
    """Keeps the ids of t unique, so that a key refuses nothing."""

    def __init__(self, seed):
        self.random, self.next_id = random.Random(seed), 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def number(self):
        return self.random.randrange(6)

    def condition(self, *tables, depth=1):
        t, k = self.pick(*tables), self.number()
        if depth and self.random.random() < 0.4:
            left, right = (self.condition(*tables, depth=depth - 1) for _ in range(2))
            return f"{self.pick('', 'NOT ')}({left} {self.pick('AND', 'OR')} {right})"
        return self.pick(
            f"{t}.id % {k + 2} = 1",
            f"{t}.id BETWEEN {(low := self.random.randrange(self.next_id))} AND {low + 9}",
            f"{t}.p {self.pick('=', '<>', 'IS DISTINCT FROM')} {k % 3}",
            f"{t}.n {self.pick('<', '>=', '=')} {k}",
            f"{t}.{self.pick('n', 's', 'p')} IS NULL",
            f"{t}.s LIKE 'v{k}%'",
            f"{t}.n IN ({k}, 2, NULL)",
            f"len({t}.l) = {k % 3}",
            f"{t}.n > (SELECT avg(n) FROM t)",
        )

    def sets(self, *tables):
        t, k = self.pick(*tables), self.number()
        values = {
            "p": self.pick(f"({t}.p + 1) % 3", "NULL", "1"),
            "n": self.pick(f"({t}.n + {k}) % 7", f"{t}.p", "NULL", f"{t}.n"),
            "s": self.pick(f"{t}.s || '{k}'", f"'v' || {t}.n", "NULL", "'where; --'"),
            "l": self.pick(f"[{t}.n, {k}]", "[]", "NULL", f"{t}.l[:1]"),
        }
        return ", ".join(f"{c} = {values[c]}" for c in self.random.sample(sorted(values), self.pick(1, 2, 4)))

    def values(self, old, new):
        ids = self.random.sample(range(self.next_id), min(old, self.next_id))
        ids += range(self.next_id, self.next_id + new)
        self.next_id += new
        return "VALUES " + ", ".join(
            f"({i}, {self.pick(0, 1, 2, 'NULL')}::INT, {self.pick(self.number(), 'NULL')}::INT, "
            f"'v{self.number()}', {self.pick('[1]', '[2, NULL]', '[]', 'NULL')}::INT[])"
            for i in ids
        )

    def source(self):
        return f"({self.values(12, 5)}) AS u(id, p, n, s, l)"

    def clauses(self, match, tables, *actions):
        count = self.pick(0, 1, 1, 2)
        for i in range(count):
            is_bare = i == count - 1 and "SOURCE" not in match and self.pick(True, False)
            condition = "" if is_bare else f" AND {self.condition(*tables)}"
            yield f"WHEN {match}{condition} THEN {self.pick(*actions, 'DO NOTHING')}"

    def merge(self):
        inserts = "INSERT *", "INSERT (s, id) VALUES (u.s || '+', u.id)"
        clauses = [
            *self.clauses("MATCHED", "tu", f"UPDATE SET {self.sets('t', 'u')}", "UPDATE SET *", "DELETE"),
            *self.clauses("NOT MATCHED", "u", *inserts),
            *self.clauses("NOT MATCHED BY SOURCE", "t", f"UPDATE SET {self.sets('t')}", "DELETE"),
        ]
        return f"MERGE INTO t USING {self.source()} ON t.id = u.id {' '.join(clauses)}" if clauses else None

    def next(self):
        return self.pick(
            lambda: f"INSERT INTO t {self.values(0, 15)}",
            lambda: f"UPDATE t SET {self.sets('t')} WHERE {self.condition('t')}",
            lambda: f"UPDATE t SET {self.sets('t', 'u')} FROM {self.source()} WHERE t.id = u.id",
            lambda: f"DELETE FROM t WHERE {self.condition('t')} AND {self.condition('t')}",
            lambda: f"DELETE FROM t USING {self.source()} WHERE t.id = u.id AND {self.condition('t', 'u')}",
            self.merge,
            self.merge,
        )()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_statements(lake, layout, seed):
    make, everything = Statements(f"{layout} {seed}"), "FROM t ORDER BY id"
    statements = [f"INSERT INTO t {make.values(0, 40)}", *filter(None, (make.next() for _ in range(50)))]
    script = "".join(f"{statement}; {everything};" for statement in statements)
    options = {} if layout == "precombined" else {"binary": BINARY}  # the race detector is slow
    _, *ours = results(lake, f"CREATE TABLE t ({COLUMNS}) {LAYOUTS[layout]}; {script}", **options)

    native, mount, before = duckdb.connect(), lake.mount(binary=BINARY), {}
    native.execute(f"CREATE TABLE t ({COLUMNS})")
    for statement, commit, rows in zip(statements, ours[::2], ours[1::2], strict=True):
        expected = native.execute(statement).execute(everything).fetchall()
        assert rows == expected, statement
        after = {row[0]: row for row in expected}
        changes = [("delete", before[i]) for i in before.keys() - after.keys()]
        changes += [("insert", after[i]) for i in after.keys() - before.keys()]
        for i in before.keys() & after.keys():
            if before[i] != after[i]:
                changes += [("update_preimage", before[i]), ("update_postimage", after[i])]
        counts, before = Counter(kind for kind, _ in changes), after
        assert [commit[name] for name in ("inserted", "updated", "deleted", "rows")] == [
            *(counts[kind] for kind in ("insert", "update_preimage", "delete")),
            len(after),
        ], statement
        assert commit.get("unchanged", False) == (not changes), statement
        if changes:
            served = native.execute(
                f"FROM '{mount.point}/t/v{commit['version']}/*.parquet' ORDER BY id"
            ).fetchall()
            assert served == expected, statement
            feed = f"'{mount.point}/t/changes/{commit['version']}/*.parquet'"
            found = native.execute(f"SELECT _change_type, (id, p, n, s, l) FROM {feed}").fetchall()
            assert sorted(map(repr, found)) == sorted(map(repr, changes)), statement
