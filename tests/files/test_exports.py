"""Exports that would be misread in silence."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from ooc_stream.errors import SetupError
from tests.files.test_source import source


def read(path, *flags):
    return [row for _, row in source(path, *flags).rows()]


def test_parquet_numbers_mean_what_the_files_own_metadata_says(tmp_path, capsys):
    columns = {"label": [0, 1, -1], "prediction": [1, 0, 0], "faith": [[1], [0, 1], []], "categories.rude": [1, 0, 0]}
    features = {
        "label": {"names": ["toxic", "non-toxic"], "_type": "ClassLabel"},
        "faith": {"feature": {"names": ["sikh", "hindu"], "_type": "ClassLabel"}, "_type": "List"},
        "categories.rude": {"names": ["polite", "rude"], "_type": "ClassLabel"},
    }
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, path := tmp_path / "rows.parquet")
    assert read(path, "--group-column", "religion=faith") == [
        {"label": "toxic", "prediction": "non-toxic", "categories": ["rude"], "groups": {"religion": ["hindu"]}},
        {"label": "non-toxic", "prediction": "toxic", "categories": [], "groups": {"religion": ["sikh", "hindu"]}},
        {"prediction": "toxic", "categories": []},
    ]
    assert "0 is toxic, 1 is non-toxic" in capsys.readouterr().err
    assert [row["label"] for row in read(path, "--label-threshold", "1")] == ["false", "true"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.csv", f'id,text\n"{key}",A\n12.0,B') for key in ("1.30000e+18", "1,3E+18", "1e+05", "1.3E18")),
        ("a.csv", "id,text\n1300000000000000256.0,A\n1.2e+01,B"),
        ("a.jsonl", '{"id": 1.3e18, "text": "A"}\n{"id": 12.0, "text": "B"}'),
        ("a.json", '[{"id": "1.30000e+18", "text": "A"}, {"id": "12", "text": "B"}]'),
    ],
)
def test_an_id_that_has_lost_digits_is_a_bad_row(tmp_path, capsys, name, content):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name) == [{"id": "12", "text": "B"}]
    assert "has rounded" in capsys.readouterr().err


@pytest.mark.parametrize("indent", [None, 2])
def test_rows_under_a_key_are_named_with_the_cure(tmp_path, capsys, indent):
    path, rows = tmp_path / "export.json", [{"id": "1", "body": "A" * 200}] * 2
    path.write_text(json.dumps({"id": 7, "roles": [{}], "data": {"posts": rows}}, indent=indent))
    with pytest.raises(SetupError, match=r"jq '\.data\.posts'"):
        read(path, "--text-column", "body")
    path.write_text(json.dumps({"posts": rows * 3000}, indent=indent))
    assert not read(path) and "jq '.posts'" in capsys.readouterr().err
