"""Another writer commits, or the network fails, just as Spark sends its commit."""

import re

import pytest
from proxies import DROP_REPLY

from engines.spark.cluster.test_write import set_mode
from engines.spark.session import sql, theirs


def test_a_stale_append_is_tried_again(table, proxy):
    table.write("create", "id 1")
    met = proxy.once(table.commit_request, lambda: table.write("append", "id 2"))
    sql(f"INSERT INTO proxied.main.{table.name} VALUES (3)")
    assert met.is_set()
    assert (table.version(), table.ours()) == (2, [(1,), (2,), (3,)])


def test_an_append_in_the_columns_of_before_an_alter(table, proxy):
    table.write("create", "id,price,old 1,1.50,a", "--schema", "price decimal(9,2)")
    changes = ["--type", "price=decimal(12,4)", "--rename", "id=n", "--drop", "old", "--add", "old string"]
    proxy.once(table.commit_request, lambda: table.run("alter", *changes) and None)
    sql(f"INSERT INTO proxied.main.{table.name} VALUES (2, 2.25, 'b')")
    assert table.ours() == theirs(table) == [(1, 1.5, None), (2, 2.25, None)]


def append_until_compacted(table):
    for id in range(10, 100):
        files = table.json("info")["files"]
        table.write("append", f"id,n {id},0")
        if table.json("info")["files"] <= files:
            return
    raise AssertionError("no append has compacted")


# What another writer commits between an engine's read and its commit.
RIVALS = {
    "an update of the row": lambda table: table.write("upsert", "id,n 1,50"),
    "a delete of the row": lambda table: table.run("delete", "--where", "id = 1"),
    "a delete of another row": lambda table: table.run("delete", "--where", "id = 2"),
    "a delete that rewrites the file": lambda table: (
        table.run("alter", "--set", "merge=on-write"),
        table.run("delete", "--where", "id = 2"),
    ),
    "an append that compacts": append_until_compacted,
    "a restore of a deleted row": lambda table: table.run("restore", "v1"),
    "a conversion": lambda table: table.run("alter", "--type", "n=int32"),
}


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize(
    ("mode", "statement"),
    [("merge-on-read", "DELETE"), ("merge-on-read", "UPDATE"), ("copy-on-write", "UPDATE")],
)
def test_a_stale_statement_takes_full_effect_or_fails(table, proxy, mode, statement, rival):
    table.write("create", "id,n 1,10 2,20 3,30 4,40", "--key", "id")
    set_mode(table, mode)
    table.run("delete", "--where", "id = 4")
    before = []
    proxy.once(table.commit_request, lambda: before.extend((RIVALS[rival](table), table.ours())[1]))
    name = f"proxied.main.{table.name}"
    start = f"UPDATE {name} SET n = n + 1" if statement == "UPDATE" else f"DELETE FROM {name}"
    try:
        sql(f"{start} WHERE id = 1")
    except Exception as error:
        assert re.search("(Validation|CommitFailed)Exception", str(error))
        expected = before
    else:
        expected = [(id, n + (id == 1)) for id, n in before if id != 1 or statement == "UPDATE"]
    assert before and table.ours() == expected


def test_a_lost_reply_does_not_commit_twice(table, proxy):
    table.write("create", "id 1")
    proxy.once(table.commit_request, lambda: DROP_REPLY)
    try:
        sql(f"INSERT INTO proxied.main.{table.name} VALUES (2)")
    except Exception as error:
        assert "CommitStateUnknown" in str(error) or "RESTException" in str(error)
    assert table.ours() == theirs(table) == [(1,), (2,)]
