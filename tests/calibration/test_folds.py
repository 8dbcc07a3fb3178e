import numpy as np
import pytest

from ooc_stream.study.folds import FOLDS, families, folds, recalled, remembered

TEXT = "Nobody on this street has ever wanted your awful dog here"
OTHERS = [f"The council will meet in room {number} at noon" for number in range(60)]


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        (TEXT, f"  {TEXT.upper()}!!! "),
        (TEXT, f"@someone {TEXT} http://example.com/1"),
        (TEXT, TEXT.replace("awful", "<b>awfull</b>").replace("Nobody", "Noone")),
        ("这条街上从来没有人想要你的狗", "这条街上从来没有人想要你的狗啊"),
    ],
)
def test_near_copies_are_one_family_and_texts_of_one_template_are_not(text, copy):
    family = families([text, *OTHERS, copy])
    assert family[0] == family[-1] and len(set(family)) == 1 + len(OTHERS)


def test_each_fold_gets_its_share_of_a_rare_label():
    positive = np.arange(500) % 50 == 0
    assert np.bincount(folds(np.arange(500), positive, seed=0)[positive]).tolist() == [2] * FOLDS


def test_fitted_texts_are_recalled_and_others_are_not():
    assert recalled(remembered([TEXT, *OTHERS[:30]]), [f"{TEXT}. ", *OTHERS]) == [True] * 31 + [False] * 30
