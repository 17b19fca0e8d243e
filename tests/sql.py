"""Runs SQL through the built binary."""

import json

from harness import run


def sql(lake, script, *flags, **options):
    return run("sql", lake.dir, *flags, input=script, cwd=lake.work, **options)


def results(lake, script, **options):
    """Returns a commit record for each write of a script, and a list of tuples for each query."""
    text, found = sql(lake, script, "--json", **options).stdout, []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        found.append([tuple(row.values()) for row in value] if isinstance(value, list) else value)
        text = text[end:]
    return found


def rows(lake, query, **options):
    return results(lake, query, **options)[-1]


def refusal(lake, statement, *flags):
    """Returns the error of a statement, which must change nothing."""

    def stored():  # a lock is an empty file
        return {path: data for path, data in lake.contents().items() if data}

    before = stored()
    error = sql(lake, statement, *flags, status=1).stderr
    assert stored() == before
    return error
