from orchestrator.text.stop_words import CHATTER, EVERYDAY, FILLER
from orchestrator.text.terms import terms


def test_the_grades_are_terms_and_include_each_other():
    assert terms(" ".join(FILLER)) == []
    assert set(terms("Thanks, reproduced the behaviour")) < CHATTER < EVERYDAY
    assert set(terms("classes, files, users")) <= EVERYDAY - CHATTER
