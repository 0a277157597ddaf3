import os

import pytest
from harness import event, keyfold, lines

pytestmark = pytest.mark.run_in("asan")

PIPELINE = """\
[[source]]
files = ["in.jsonl"]
table_from = "type"
[table.widgets]
[table.prices]
[[view]]
topic = "widgets"
from = "widgets"
[[view.join]]
as = "price"
table = "prices"
field = "widget_id"
parent_field = "id"
"""


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("parent_field", "parent_feild", 13, "did you mean 'parent_field'?"),
        ('table = "prices"', 'table = "price"', 11, "unknown table 'price'; did you mean 'prices'?"),
        ('from = "widgets"', 'from = "Widget"', 8, "did you mean 'widgets'?"),
        ('field = "widget_id"\n', "", 9, "needs 'field'"),
        ("[[view.join]]", '[[view]]\ntopic = "widgets"\nfrom = "prices"\n[[view.join]]', 10, "two views write to"),
        ("[[source]]", "[source]", 1, "two brackets"),
        ("[[source]]", "[[sources]]", 1, "did you mean 'source'?"),
        ('table_from = "type"\n', "", 1, "needs 'table'"),
        ('table_from = "type"', 'format = "debezum"', 3, "did you mean 'debezium'?"),
        ('as = "price"', 'as = "price"\nmany = "yes"', 11, "true or false"),
        ('"widget_id"', '["a", "b"]', 13, "must pair up"),
        ('"in.jsonl"', '"${KEYFOLD_UNSET}"', 2, "KEYFOLD_UNSET is not set"),
        ("[table.prices]", '[table.prices]\nkey = ["a", "b"]\nkey_format = "text"', 6, "one field only"),
        ('topic = "widgets"', 'topic = "widgets', 7, "string"),
    ],
)
def test_a_mistake_exits_2_with_its_line(write, command, old, new, line, message):
    result = keyfold(command, write("p.toml", PIPELINE.replace(old, new)), status=2)
    assert f"p.toml:{line}: " in result.stderr and message in result.stderr


def test_check_prints_the_graph_and_reads_nothing(write):
    write("in.jsonl", "not JSON")
    assert keyfold("check", write("p.toml", PIPELINE)).stdout.splitlines() == [
        "source source1: auto from in.jsonl",
        "table widgets <- source1: key id as json, stores rows",
        "table prices <- source1: key id as json, stores rows",
        "view widgets <- widgets: upsert envelope",
        "  join price <- prices: one, optional, on prices.widget_id = widgets.id",
    ]


def test_the_summary_points_out_what_never_happened(write):
    write("p.toml", PIPELINE)
    write("in.jsonl", lines({"id": 1, "type": "widgets"}, {"id": 1, "type": "price"}))
    errors = keyfold("run", "p.toml").stderr
    assert "table 'prices' got no rows" in errors and "undeclared table 'price': 1 in all" in errors
    write("in.jsonl", lines({"id": 1, "type": "widgets"}, {"id": 1, "type": "prices", "widgetId": 1}))
    assert "join 'price' of topic widgets never matched" in keyfold("run", "p.toml").stderr
    write("in.jsonl", lines({"id": 1, "type": "widgets"}, {"id": 1, "type": "prices", "widget_id": 1}))
    assert "warning" not in keyfold("run", "p.toml").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_the_file_and_strings_read_the_environment(write, encoding):
    write("a [b]/in.jsonl", lines({"id": 1, "type": "widgets"}))
    write("a [b]/p.toml", PIPELINE.replace("in.jsonl", "${STEM}*").replace("\n", "\r\n").encode(encoding))
    assert len(keyfold("run", "a [b]/p.toml", env=os.environ | {"STEM": "in."}).records) == 1


def test_other_event_names_and_filters(write):
    source = '[[source]]\nfiles = "in"\nevents = { upsert = ["put"], delete = ["gone"], reset = ["all"] }\n'
    table = '[table.t]\nkey_format = "text"\nkeep = []\nwhere = { a.b = [1, true] }\nwhere_null = ["deleted_at"]\n'
    write("p.toml", source + table + '[[view]]\ntopic = "t"\nfrom = "t"\n')
    rows = [{"id": name, "a": {"b": value}} for name, value in zip("wxyz", [1, "true", "1", 2], strict=True)]
    write("in", event("all", rows) + event("gone", rows[0]) + event("put", rows[1] | {"deleted_at": 5}))
    expected = {("t", "w"): ["{}", None], ("t", "x"): ["{}", None], ("t", "y"): ["{}"]}
    assert keyfold("run", "p.toml").histories == expected


@pytest.mark.run_in("asan", "tsan")
@pytest.mark.parametrize("views", [1, 2], ids=["hashes", "rows"])
def test_a_key_lives_while_any_of_many_sources_holds_it(write, views):
    text = '[table.t]\nkey_format = "text"\n' + "".join(f'[[view]]\ntopic = "v{n}"\nfrom = "t"\n' for n in range(views))
    for number in range(20):
        rows = [{"id": "shared", "v": number}, {"id": f"own{number}"}]
        write(f"in{number}", event("reset", rows) + (event("reset", []) if number != 11 else ""))
        text += f'[[source]]\nfiles = "in{number}"\n'
    found = keyfold("run", write("p.toml", text)).histories
    shared = [f'{{"id":"shared","v":{number}}}' for number in range(20)]
    assert found["v0", "shared"] == [value for early in shared[:11] for value in (early, None)] + shared[11:]
    assert found["v0", "own11"] == ['{"id":"own11"}'] and found["v0", "own19"] == ['{"id":"own19"}', None]


def test_order_by_and_long_match_values(write):
    write("p.toml", PIPELINE.replace('parent_field = "id"', 'parent_field = "code"\nmany = true\norder_by = "at"'))
    ordered = [
        "null",
        "-1e400",
        "-10",
        "-9.5",
        "0",
        "0.001",
        "9",
        "1e1",
        "10.0",
        "123456789012345678901",
        '"10"',
        '"9"',
    ]
    code = "c" * 70_000
    text = "".join(f'{{"id":{n},"type":"prices","widget_id":"{code}","at":{at}}}\n' for n, at in enumerate(ordered))
    text += lines({"id": 99, "type": "prices", "widget_id": code + "x"}, {"id": 1, "type": "widgets", "code": code})
    write("in.jsonl", "\n".join(reversed(text.splitlines())))
    [(_, document)] = keyfold("run", "p.toml", "--coalesce", "all").records
    assert [price["id"] for price in document["price"]] == list(range(len(ordered)))
