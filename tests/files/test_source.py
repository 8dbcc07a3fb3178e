import argparse
import contextlib
import csv
import io
import json
import resource
import subprocess
import sys
from datetime import date

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ooc_stream.cli import flags as shared_flags
from ooc_stream.cli.source import Source
from ooc_stream.errors import BadInput, SetupError
from ooc_stream.files.sheet import sheet_of
from ooc_stream.messages import Item, Label, read_record, validate
from ooc_stream.messages.fields import MAX_GROUPS, MAX_RECORD_BYTES, MAX_TEXT_CHARS
from tests.support.processes import ROOT

ROWS = [
    {"id": "007", "text": 'Hello, "you"; café', "label": "toxic", "groups": {"race": "black"}},
    {"id": "8", "text": "Two\nlines", "groups": {"race": ["black", "white"]}},
]
CLEAN = [Item(**row) for row in ROWS]
HEADER = "id,text,label,groups.race\n"
BODY = '007,"Hello, ""you""; café",toxic,black\n8,"Two\nlines",,black; white\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def source(path, *flags):
    parser = argparse.ArgumentParser()
    shared_flags.source(parser)
    return Source(parser.parse_args([str(path), *flags]))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(name, content, *flags):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return source(folder / name, *flags)

    return save


def items(file, **options):
    return [item for _, item in file.messages(Item, **options)]


def separated(separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(csv.reader(io.StringIO(HEADER + BODY)))
    return out.getvalue()


AS_SAVED = {
    "plain.csv": HEADER + BODY,
    "mark.CSV": "\ufeff" + HEADER + BODY,
    "semicolons.csv": "sep=;\r\n" + separated(";"),
    "tabs.tsv": separated("\t"),
    "no-suffix": separated("|"),
    "title.csv": "Label,March export\n,,,\n\n" + HEADER + BODY + ",,,\n  \n",
    "headers.csv": " ID ,Text ,LABEL,Groups Race,\n" + BODY.replace("toxic,black", " Toxic ,BLACK ,"),
    "padded.csv": 'id, text, label, groups.race\n007, "Hello, ""you""; café", toxic, black\n'
    '8.0, "Two\nlines", , "[""black"", ""white""]"',
    "joined.csv": HEADER + BODY.replace("black\n8", f"black\n\ufeff{HEADER}8"),
    "exponent.csv": HEADER + BODY.replace("8,", "8.00E+00,"),
    "plain.jsonl": LINES,
    "windows.jsonl": "\ufeff\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "capitals.jsonl": LINES.replace('"text"', '" Text"').replace('"8"', "8"),
    "array.json": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2),
    "from-jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(saved, name):
    file = saved(name, AS_SAVED[name])
    assert (items(file), file.status) == (CLEAN, 0)


def test_parquet_gives_the_clean_result_with_json_values(tmp_path):
    columns = {"ID": ["007", "8"], "text": [row["text"] for row in ROWS], "label": ["toxic", None]}
    columns |= {"groups.race": [["black"], ["black", "white"]], "metadata.day": [date(2026, 3, 1), None]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    dated = CLEAN[0].model_copy(update={"metadata": {"day": "2026-03-01"}})
    assert items(source(tmp_path / "a.parquet")) == [dated, CLEAN[1]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Key,Body,Verdict,Ethnicity,text,Model\n1,Hi,toxic,black,other,1\n"),
        ("a.jsonl", '{"key":1,"body":"Hi","verdict":"toxic","ethnicity":"black","text":"other","Model":"1"}'),
    ],
)
def test_flags_map_other_column_names(saved, name, content):
    flags = "--id-column key --text-column body --label-column verdict --group-column race=ethnicity"
    [(_, row)] = saved(name, content, *flags.split(), "--prediction-column", "model").rows()
    assert Item(**row) == Item(id="1", text="Hi", label="toxic", groups={"race": "black"})
    assert row["prediction"] == "1"


def test_a_misspelt_flag_is_reported_for_json_too(saved, capsys):
    file = saved("a.jsonl", LINES, "--group-column", "rase")
    assert (len(items(file)), file.status) == (2, 1)
    assert "no row has the field 'rase'" in capsys.readouterr().err


def test_other_columns_pass_through_and_metadata_is_gathered(saved):
    file = saved("a.csv", 'id,Prediction,Sample Rate,metadata,metadata.userId,groups.age\n1,no,,"{""a"":1}",u7,NaN\n')
    assert list(file.rows()) == [(2, {"id": "1", "prediction": "no", "metadata": {"a": 1, "userId": "u7"}})]


@pytest.mark.parametrize("label", ["toxicity", "target"])
def test_the_civil_comments_export_is_cut_at_the_threshold(saved, label):
    content = f"id,{label},comment_text,muslim,black,white\n1,0.5,A,1.0,0.5,0.8\n2,0.49,B,0.4,0.0,0.0\n3,0.7,C,,,\n"
    assert [(item.label, item.groups) for item in items(saved("a.csv", content))] == [
        ("toxic", {"religion": ["muslim"], "race": ["black", "white"]}),
        ("non-toxic", None),
        ("toxic", None),
    ]
    stricter = items(saved("a.csv", content, "--label-threshold", "0.6"))[0]
    assert (stricter.label, stricter.groups["race"]) == ("non-toxic", ["white"])


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", 'id,prediction\n1,0.5\n2,"0,49"\n3,NA\n4,73%\n5,88\n', ["0.5"]),
        ("a.csv", "id,score\n1,5\n2,-3\n3,NA\n4,10\n5,toxic\n", ["5"]),
        (
            "a.json",
            json.dumps([{"id": 1, "p": p} for p in (0, -0.1, None, "2", [])]),
            ["0", "--prediction-column", "p"],
        ),
    ],
)
def test_scores_are_cut_at_the_prediction_threshold(saved, capsys, name, content, flags):
    file = saved(name, content, "--prediction-threshold", *flags)
    assert [row["prediction"] for _, row in file.rows()] == ["true", "false", None, "true"]
    assert file.rejected == 1 and "prediction: expected a number" in capsys.readouterr().err


MISSING = ["NA", " n/a", "<NA>", "None", "NULL", "NaN", "\\N", "-", ".", "[]", "{}", "[nan]", '{"choices": []}', [None]]
MISSING += ["Unknown", "not stated", "NA_character_", "set()"]
BOTH = [
    {"choices": ["Muslim", "Christian"]},
    '{"choices": ["Muslim", "Christian"]}',
    '[{"choices": ["Muslim"]}, {"choices": ["Christian"]}]',
    "{'choices': ['Muslim', 'Christian']}",
    "['Muslim', 'Christian']",
    "['Muslim' 'Christian']",
    'c("Muslim", NA, "Christian")',
    "{Muslim,Christian}",
    "Muslim; NA | Christian",
    ["Muslim", "NA", "Christian", "muslim"],
]
NAMES = ["black, non-hispanic", "(18, 25]", "[18, 25)", "baha'i", "no religion"]
UNREADABLE = [{"muslim": True}, '{"text": "secret"}', "{'text': 'secret'}", "['secret]"]


@pytest.mark.parametrize("form", ["cell", "field", "column", "parquet", "kafka"])
def test_missing_and_wrapped_groups_are_read_alike_everywhere(saved, tmp_path, capsys, form):
    def read(value):
        text = value if isinstance(value, str) else json.dumps(value)
        record = json.dumps({"id": 1, "text": "A", "groups": {"religion": value}})
        if form == "kafka":
            with contextlib.suppress(BadInput):
                return [read_record(Item, record.encode())]
            return []
        if form == "parquet":
            table = pyarrow.table({"id": [1], "text": ["A"], "groups.religion": [value]})
            pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
            return items(source(tmp_path / "a.parquet"))
        if form == "cell":
            return items(saved("a.csv", 'id,text,groups.religion\n1,A,"{}"'.format(text.replace('"', '""'))))
        flat = json.dumps({"id": 1, "text": "A", "groups.religion": value})
        return items(saved("a.jsonl", record if form == "field" else flat))

    def groups(values):
        return [[(item.groups or {}).get("religion") for item in read(value)] for value in values]

    assert groups(MISSING) == [[None]] * len(MISSING)
    assert groups(BOTH) == [[["muslim", "christian"]]] * len(BOTH)
    assert groups(NAMES) == [[[name]] for name in NAMES]
    assert groups(UNREADABLE) == [[]] * len(UNREADABLE)
    assert "secret" not in capsys.readouterr().err


def test_a_label_may_be_missing_or_wrapped_too(saved):
    rows = ["NA,NA,NA", '"{""choices"": [""Toxic""]}",NA,1', '"[""toxic"", ""spam""]",,']
    file = saved("a.csv", "id,text,label,groups,revision\n" + "".join(f"1,A,{row}\n" for row in rows))
    assert [(item.label, item.groups, item.revision) for item in items(file)] == [(None,) * 3, ("toxic", None, 1)]
    assert file.rejected == 1


@given(st.text("aA1.0 ,;\uff1b|[]{}()c'\":", max_size=14))
def test_groups_stay_the_same_when_they_are_published_and_read_again(written):
    with contextlib.suppress(BadInput):
        first = validate(Item, {"id": 1, "text": "A", "groups": {"a": written}})
        assert Item.model_validate_json(first.model_dump_json()) == first


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ({"secret" * 50: "a"}, "1 to 256 characters"),
        ({"secret": "a" * 257}, "1 to 256 characters"),
        ({"secret": [[{"secret": 1}]]}, "expected a name"),
        ({f"secret{n}": [f"{k:0200}" for k in range(64)] for n in range(32)}, "limit of 4,096 characters"),
        ({f"secret{n}": list(range(50)) for n in range(3)}, "64 groups in all"),
        ({"secret": "[" * 2000 + "]" * 2000}, "groups: "),
    ],
)
def test_groups_past_a_limit_are_refused_without_being_quoted(groups, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        read_record(Label, json.dumps({"id": 1, "groups": groups}).encode())
    assert "secret" not in str(refusal.value)


JIGSAW = "id,comment_text,toxic,severe_toxic,obscene,threat,insult,identity_hate\n"


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", JIGSAW + "1,A,0,0,0,1,1,0\n2,B,0,0,0,0,0,0\n3,C,-1,-1,-1,-1,-1,-1\n", []),
        ("a.csv", "id,text,categories.threat,Categories Insult\n1,A,TRUE,1.0\n2,B,0,\n3,C,NA,\n", []),
        ("a.csv", "id,text,t,insult\n1,A,1,1\n2,B,0,0\n3,C,,\n", ["threat=t", "insult"]),
        ("a.csv", "id,text,categories\n1,A,Threat; insult\n2,B,none\n3,C,NA\n", []),
        ("a.jsonl", [["threat", "Insult"], [], None], []),
        ("a.jsonl", [{"threat": True, "insult": 1, "obscene": False}, {"choices": []}, {"threat": 0.9}], []),
    ],
)
def test_labels_may_name_categories(saved, name, content, flags):
    if isinstance(content, list):
        content = "\n".join(json.dumps({"id": 1, "text": "A", "categories": each}) for each in content)
    found = items(saved(name, content, *(f"--category-column={flag}" for flag in flags)))
    assert [item.categories for item in found] == [["threat", "insult"], [], None]
    assert [item.for_auditor() and item.for_auditor().categories for item in found] == [["threat", "insult"], [], None]


def test_a_parent_is_read_as_it_was_written(saved):
    file = saved("a.csv", "id,text,Reply To\n1,A, 12.0; NA \n2,B,NA\n3,C,\n", "--parent-column", "reply to")
    assert [row.get("parent") for _, row in file.rows()] == [" 12.0; NA ", None, None]


def test_a_classifiers_toxicity_score_is_not_taken_for_the_label(saved):
    assert items(saved("a.csv", "id,text,toxicity\n1,A,0.9\n"))[0].label is None


@pytest.mark.parametrize(
    ("name", "content", "numbers"),
    [("a.csv", 'text\n"A\na"\n\nB\n', ["2", "5"]), ("a.json", '[{"text":"A"},{"text":"B"}]', ["1", "2"])],
)
def test_rows_without_ids_get_distinct_numbers(saved, name, content, numbers):
    assert [item.id for item in items(saved(name, content), number_ids=True)] == numbers


def test_a_row_whose_id_is_left_blank_does_not_take_another_rows(saved):
    file = saved("rows.csv", "id,text\n3,One\n,Two\n")
    assert [item.id for item in items(file, number_ids=True)] == ["3", "line-3"]


def test_long_numbers_and_half_an_emoji_survive(saved):
    [item, cut] = items(saved("a.jsonl", f'{{"id":{10**30 + 1},"text":"A"}}\n{{"id":2,"text":"B\\ud83d"}}'))
    assert (item.id, cut.text) == (str(10**30 + 1), "B\ufffd")


def test_a_tsv_without_quoting_keeps_its_quotes(saved):
    file = saved("a.tsv", 'id\ttext\n1\t"No" she said\n2\t"Unclosed\n3\tC\n')
    assert [item.text for item in items(file)] == ['"No" she said', '"Unclosed', "C"]


def test_another_encoding_is_read_when_it_is_named(saved):
    assert items(saved("a.csv", (HEADER + BODY).encode("utf-16"), "--encoding", "utf-16")) == CLEAN


BAD_ROWS = {
    "cells.csv": (b"2,B,and more", "3 cells"),
    "short.csv": (b"2", "1 cells"),
    "quote.csv": (b'2,"never closed', "quote"),
    "bytes.csv": (b"2,caf\xe9", "--encoding"),
    "rounded.csv": (b"1.23457E+18,B", "spreadsheet"),
    "empty.csv": (b"2, ", "text"),
    "long.csv": (b"2," + b"x" * (MAX_TEXT_CHARS + 1), str(MAX_TEXT_CHARS)),
    "huge.csv": (b'2,"' + b"9,not a row\n" * 200_000 + b'"', "limit"),
    "broken.jsonl": (b'{"id": 2,', "not JSON"),
    "bytes.jsonl": (b'{"id":2,"text":"jud\xedos"}', "--encoding"),
    "list.jsonl": (b"[2]", "object"),
    "deep.jsonl": (b"[" * 100_000, "nested"),
    "huge.jsonl": (b'{"id":2,"text":"' + b"x" * 3 * MAX_RECORD_BYTES + b'"}', "limit"),
    "groups.jsonl": (json.dumps({"id": 2, "text": "B", "groups": {"a": [*range(MAX_GROUPS + 1)]}}).encode(), "at most"),
    "escape.jsonl": (b'{"id":2,"text":"B","groups":{"\\u001b[2J":[{"a":1}]}}', "groups: "),
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_are_read(saved, capsys, name):
    bad, cause = BAD_ROWS[name]
    frame = b"id,text\n1,A\n%s\n3,C\n" if name.endswith("csv") else b'\n{"id":1,"text":"A"}\n%s\n{"id":3,"text":"C"}'
    file = saved(name, frame % bad)
    assert [(line, item.id) for line, item in file.messages(Item)] == [(2, "1"), (4 + bad.count(b"\n"), "3")]
    [report] = capsys.readouterr().err.splitlines()
    assert "line 3: " in report and cause in report and file.status == 1


@pytest.mark.parametrize(("rest", "cause"), [("", "never closed"), ('\n{"id" 2}]', "line 2")])
def test_a_broken_array_keeps_its_first_rows_and_says_where_it_stopped(saved, capsys, rest, cause):
    file = saved("a.json", '[{"id":1,"text":"A"},' + rest)
    assert (len(items(file)), file.status) == (1, 1)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "flags", "fix"),
    [
        ("a.csv", "1,Hello\n", [], "no header"),
        ("a.csv", "id,label,body\n1,toxic,Hello\n", [], "--text-column"),
        ("a.csv", HEADER + BODY, ["--label-column", "lable"], "'lable'; use one of 'id'"),
        ("a.csv", "id,text,Text\n1,A,B\n", [], "two columns"),
        ("a.csv", (HEADER + BODY).encode("utf-16"), [], "--encoding"),
        ("a.jsonl", LINES.encode("utf-16"), [], "--encoding"),
        ("a.csv", HEADER, ["--encoding", "klingon"], "unknown encoding"),
        ("a.xlsx", "PK", [], "as CSV"),
        ("a.parquet", HEADER, [], "Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_stops_with_the_fix(saved, name, content, flags, fix):
    with pytest.raises(SetupError, match=fix):
        items(saved(name, content, *flags))


WORDS = st.text(st.sampled_from("ab7é ,;\t\"'\r\n=+-@%\\{}[]\x1b\0😀\u2028."), min_size=1, max_size=12).filter(
    str.strip
)


@given(st.lists(WORDS, min_size=1, max_size=5), st.sampled_from([",", ";", "\t", "lines", "array"]))
def test_any_text_comes_back_exactly(saved, texts, form):
    rows = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    if form in ("lines", "array"):
        content = "\n".join(json.dumps(row, ensure_ascii=False) for row in ([rows] if form == "array" else rows))
    else:
        out = io.StringIO()
        csv.writer(out, delimiter=form).writerows([rows[0].keys(), *(row.values() for row in rows)])
        content = out.getvalue()
    assert [row for _, row in saved("any", content).rows()] == rows


@settings(max_examples=300)
@given(st.lists(st.text('a,"', max_size=6), max_size=8))
def test_no_line_of_a_table_vanishes_without_a_report(saved, fragments):
    file = saved("a.csv", "id,text\n" + "".join(f"<{n}>{fragment}\n" for n, fragment in enumerate(fragments, 2)))
    accounted = set()

    def reject(line, cause):
        accounted.add(line)
        # A report covers the lines that its record's quotes join.
        accounted.update(range(line, int(str(cause).partition("runs to line ")[2] or line) + 1))

    file.reject = reject
    kept = json.dumps([row for _, row in file.rows()])
    assert [n for n in range(2, len(fragments) + 2) if n not in accounted and f"<{n}>" not in kept] == []


@given(st.binary(max_size=60), st.sampled_from([b"", b"id,text,groups,groups.a,metadata\n", b"[", b'{"id":1}\n']))
def test_any_bytes_give_rows_or_a_clear_error(saved, noise, start):
    try:
        assert all(item.text.strip() for item in items(saved("any", start + noise)))
    except SetupError as error:
        assert str(error).isprintable()


def test_an_array_is_read_across_its_buffers(saved):
    rows = [{"id": str(number), "text": "é" * 9_001} for number in range(400)]
    assert [row for _, row in saved("a.json", json.dumps(rows, ensure_ascii=False)).rows()] == rows


def test_importing_the_reader_leaves_csv_alone():
    check = (
        "import csv; was = csv.field_size_limit(); import ooc_stream.files.reader; exit(csv.field_size_limit() != was)"
    )
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


READ_INPUT = """
import argparse, sys
from ooc_stream.cli.source import Source
file = Source(argparse.Namespace(file="-"))
print(sum(1 for _ in file.rows()), file.rejected)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("start", "filler", "megabytes", "end", "good"),
    [
        (b'{"id":1,"text":"', b"x", 200, b'"}\n{"id":2,"text":"B"}', 1),
        (b'[{"id":1,"text":"A"},{"id":2,"text":"', b"x", 200, b'"}]', 1),
        (b'id,text\n1,"', b"x", 200, b'"\n2,B', 1),
        (b"id,text\n", b'a","b\n' + b"," * 250 + b"\n", 8, b"", 0),
    ],
    ids=["line", "array", "cell", "quotes"],
)
def test_input_past_the_limits_is_refused_under_a_cap_on_memory_and_time(start, filler, megabytes, end, good):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (120 << 20, 120 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    content = start + filler * ((megabytes << 20) // len(filler)) + end
    command = [sys.executable, "-c", READ_INPUT]
    done = subprocess.run(command, input=content, capture_output=True, preexec_fn=cap, cwd=ROOT, check=True)
    assert int(done.stdout.split()[0]) == good
    assert b"over the limit" in done.stderr


def written(rows):
    return sheet_of(["id", "text_hash", "text", "label"], rows).decode()


@given(st.one_of(WORDS, st.sampled_from(["007", "1e5", "12.0", "MAR1", "true", "1" * 19, "'a"])).map(str.strip), WORDS)
def test_a_sheet_holds_no_formula_or_escape_code_and_its_keys_read_back(saved, key, text):
    content = written([{"id": key, "text_hash": "12e4" * 8, "text": text, "label": "toxic"}])
    assert "\x1b" not in content
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(content, newline=""), delimiter=separator) for cell in row]
        assert not any(cell.lstrip(" ").startswith(("=", "+", "-", "@")) for cell in cells)
    [(_, label)] = saved("sheet.csv", content).messages(Label)
    assert (label.id, label.text_hash) == (key, "12e4" * 8)


def test_a_sheet_guards_only_what_a_spreadsheet_would_convert():
    keys = ["c-17", "42", "007", "1-2", "MAR1", "TRUE", "1" * 19]
    cells = [row[0] for row in csv.reader(io.StringIO(written({"id": key} for key in keys)))][1:]
    assert cells == [*keys[:2], *(f"'{key}" for key in keys[2:])]
