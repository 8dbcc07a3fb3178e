from collections import Counter

from ooc_stream.study.evaluation.sample import draw
from ooc_stream.study.rows import LabelledText


def rows(**sizes):
    return [
        LabelledText(f"{group}{label}{n}", "text", label, label, {"gender": [group]})
        for group, size in sizes.items()
        for label in ("yes", "no")
        for n in range(size)
    ]


def drawn(rows, population=None, **changes):
    return draw(rows, population, **{"contexts": [], "size": 200, "f1_size": 200, "min_cell": 30, "seed": 0} | changes)


def cells(rows):
    return Counter((row.stratum, *row.groups["gender"]) for row in rows)


def test_the_gap_gets_balanced_rows_and_f1_gets_the_files_own_mix():
    sample = drawn(rows(male=900, female=100))
    assert list(cells(sample.balanced["gender"]).values()) == [50] * 4
    assert len(sample.random) == 200
    assert 165 < sum(row.groups["gender"] == ["male"] for row in sample.random) < 195
    assert not sample.notes


def test_a_smaller_sample_lies_within_a_larger_whatever_the_files_order():
    every = rows(male=300, female=100)
    assert set(drawn(every[::-1], size=40, f1_size=10).rows) < set(drawn(every).rows)
    assert set(drawn(every, seed=1).rows) != set(drawn(every).rows)


def test_a_short_cell_is_named_and_a_tiny_one_is_left_out_of_the_gap():
    sample = drawn(rows(male=100, female=100, other=3), size=300)
    assert "each cell should have 50 rows, but no and other has 3, yes and other has 3" in sample.notes[0]
    assert sample.min_cell["gender"] > 3


def test_all_rows_can_be_used_and_f1_can_come_from_another_file():
    every, population = rows(male=300, female=100), rows(anyone=10)
    sample = drawn(every, population, size=None, f1_size=None)
    assert (set(sample.balanced["gender"]), set(sample.random)) == (set(every), set(population))


def test_a_context_that_no_row_names_is_said():
    sample = drawn(rows(male=100, female=100), contexts=["gender", "race"])
    assert list(sample.balanced) == ["gender"] and "a group for race" in sample.notes[0]
