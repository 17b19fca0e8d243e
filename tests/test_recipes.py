import duckdb
import pytest
from recipes import bash, check_recipe, recipes


def python(code):
    exec(code, {})


def sql(code):
    with duckdb.connect() as db:
        db.execute(code)


RUNNERS = {"pandas": python, "polars": python, "DuckDB": sql, "Shell": bash}


@pytest.mark.parametrize("name", sorted(recipes().keys() - {"Recipes", "Spark"}))
def test_each_recipe_changes_the_rows(name, work, monkeypatch):
    check_recipe(name, RUNNERS[name], work, monkeypatch)
