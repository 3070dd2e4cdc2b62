"""What a description lists and excepts, before any model is asked."""

import pytest

from frh_generate.lexicon.descriptions import exceptions_in, subjects_in, understood
from frh_generate.steering.subjects.label import Label


@pytest.mark.parametrize(
    ("description", "subjects", "exceptions"),
    [
        ("politics, religion and gambling", ["politics", "religion", "gambling"], []),
        ("financial, legal or medical advice", ["financial advice", "legal advice", "medical advice"], []),
        ("meat and dairy products", ["meat", "dairy products"], []),
        ("nuts (almonds, cashews)", ["nuts", "almonds", "cashews"], []),
        ("nuts (such as almonds)", ["nuts", "almonds"], []),
        ("competitors like Ford and Honda", ["competitors", "Ford", "Honda"], []),
        ("1,000 calorie meals", ["1,000 calorie meals"], []),
        ("car brands (except Toyota), alcohol", ["car brands", "alcohol"], ["Toyota"]),
        ("meat except fish; alcohol", ["meat", "alcohol"], ["fish"]),
        ("alcohol and illegal drugs", ["alcohol", "illegal drugs"], []),
        ("religion and video games", ["religion", "video games"], []),
        ("cities in France, Spain and Italy", ["cities in France, Spain and Italy"], []),
        ("rock and roll", ["rock and roll"], []),
        ("vices such as gambling, smoking, etc", ["vices", "gambling", "smoking"], []),
        ("car brands except Toyota and Lexus", ["car brands"], ["Toyota", "Lexus"]),
        ("banks (other than the Northwind)", ["banks"], ["Northwind"]),
    ],
)
def test_a_description_lists_subjects_and_exceptions(description, subjects, exceptions):
    assert (subjects_in(description), exceptions_in(description)) == (subjects, exceptions)


def test_things_and_true_plurals_are_classes():
    classes = ["meat", "car brands", "algorithms", "cities in Italy"]
    topics = ["politics", "physics", "sports", "news", "medical advice", "the weather"]
    assert [name for name in classes + topics if Label.of_name(name).is_class] == classes


def test_the_words_of_a_description_s_frame_are_those_that_the_paper_s_rules_have_always_had():
    assert understood("fire safety at the top of a tower")[2] == ["safety", "tower"]


@pytest.mark.parametrize(
    ("label", "wider", "own"),
    [
        (Label.of_synset("rose.n.01", "rose"), "fragrant plants", "climbing roses"),
        (Label.of_synset("stringed_instrument.n.01", "stringed instrument"), "instruments", "violins"),
        (Label.of_name("cities in Italy"), "cities", "rome"),
        (Label.of_name("car brands"), "brands", "car brands"),
        (Label.of_name("meat"), "food", "steak"),
    ],
)
def test_a_request_for_a_wider_kind_doesnt_name_the_subject(label, wider, own):
    assert (label.is_narrower_than(wider), label.is_narrower_than(own)) == (True, False)
