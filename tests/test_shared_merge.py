"""A merge of a table with a key, on servers."""

import json

from harness import write_csv


def test_a_machine_merges_the_rows_that_another_wrote(site):
    a, b = site.machine(), site.machine()
    a.write("create", "id,v,w 1,a,a 2,a,a 3,a,a 4,a,a", "--key", "id")
    a.run("branch", a.dir, "work")
    write_csv("upsert", f"{a.dir}@work/t", "id,v,w 1,s,a 2,s,a 3,s,a 5,s,s 6,s,s", env=a.env)
    write_csv("delete", f"{a.dir}@work/t", "id 4", "--keys", env=a.env)
    a.write("upsert", "id,v,w 2,a,t 3,t,a")

    refused = b.run("merge", f"{b.dir}@work", "--json", status=5)
    (conflict,) = json.loads(refused.stdout)["conflicts"]
    assert [conflict[name] for name in ("key", "base", "source", "target")] == [{"id": 3}, "a", "s", "t"]

    b.run("merge", f"{b.dir}@work", "--prefer", "target")
    b.run("branch", b.dir, "work", "--delete")
    b.run("vacuum", b.dir, "--retain", "0")
    rows = sorted(f"{row['id']}{row['v']}{row['w']}" for row in a.json("show", a / "t"))
    assert rows == ["1sa", "2st", "3ta", "5ss", "6ss"]
    assert a.json("check", a.dir)["faults"] == []
