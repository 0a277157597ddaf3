"""Settings that would quietly do nothing, where no catalog can say so."""

import re

import pytest
from harness import keyfold, lines


def unseen(result):
    return set(re.findall(r"(\w+) names '(.*)', which no row of table '(.*)' had", result.stderr))


def test_the_summary_names_each_field_that_no_row_had():
    rows = lines(*[{"id": n, "a": {"b": 1}} for n in range(500)], {"id": 0, "rare": None})
    flags = ["--drop", "e_mail,rare", "--where", "a.b=1", "--where-not", "a.c=1", "--where-null", "gone,rare"]
    result = keyfold("feed", "-", *flags, "--workers", 3, "--chunk-size", 100, stdin=rows)
    assert unseen(result) == {("drop", "e_mail", "feed"), ("where_not", "a.c", "feed"), ("where_null", "gone", "feed")}
    assert unseen(keyfold("feed", "-", *flags)) == set()


def test_the_summary_names_the_fields_of_joins(write):
    write("rows", lines({"id": 1, "day": 2}))
    pipeline = """[[source]]\nfiles = "rows"\ntable = "t"\n[table.t]\nkeep = ["id", "dya", "same"]
                  [[view]]\ntopic = "t"\nfrom = "t"
                  [[view.join]]\nas = "same"\ntable = "t"\nfield = "id"\nparent_field = "ID"\norder_by = "day desc"\n"""
    result = keyfold("run", write("p.toml", pipeline))
    assert unseen(result) == {("keep", "dya", "t"), ("join", "ID", "t"), ("order_by", "day desc", "t")}


@pytest.mark.parametrize("condition", ["n!=5", "n>=5", "n<=5", "n==5", "n>5", "a=1,n!=5"])
def test_a_comparison_is_not_taken_for_a_field(condition):
    for flag in ("--where", "--where-not"):
        assert f"{flag} needs PATH=VALUE" in keyfold("feed", "-", flag, condition, status=2).stderr


def test_a_value_may_hold_a_comparison():
    rows = lines({"id": 1, "n": "a>=b"}, {"id": 2, "n": "="}, {"id": 3, "n": "b"})
    assert len(keyfold("feed", "-", "--where", "n=a>=b,n==", stdin=rows).records) == 2
