import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frh_generate.errors import ConceptError
from frh_generate.lexicon.expression import parse

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    ("expression", "terms"),
    [
        ("woman.n.01 - man.n.01", [(1, "woman.n.01"), (-1, "man.n.01")]),
        ("x-ray + c++", [(1, "x-ray"), (1, "c++")]),
        (" ice  cream - hot dog ", [(1, "ice cream"), (-1, "hot dog")]),
        ("ดนตรี + संगीत", [(1, "ดนตรี"), (1, "संगीत")]),
        ("1984", [(1, "1984")]),
        ("infinity", [(1, "infinity")]),
        ("-a", [(-1, "a")]),
        ("- a", [(-1, "a")]),
        ("a - -b", [(1, "a"), (1, "b")]),
        ("a + a", [(1, "a"), (1, "a")]),
        ("-0.5 * a", [(-0.5, "a")]),
        ("1e-1*a", [(0.1, "a")]),
        ("a - 2 * b", [(1, "a"), (-2, "b")]),
        ("\N{MINUS SIGN}a \N{EN DASH} b", [(-1, "a"), (-1, "b")]),
        ("-(a + b)", [(-1, "a"), (-1, "b")]),
        ("0.5 * (a - 4 * (b - c)) + d", [(0.5, "a"), (-2, "b"), (2, "c"), (1, "d")]),
    ],
)
def test_an_expression_flattens_to_weighted_names(expression, terms):
    assert parse(expression) == terms


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("", "empty"),
        (" \n", "empty"),
        ("-", "must follow '-'"),
        ("a +", "must follow '[+]'"),
        ("2 * ", "must follow '[*]'"),
        ("* a", "missing before '[*]'"),
        ("()", "missing before '[)]'"),
        ("a -b", "space on each side"),
        ("a * 2", "'a' is not a number"),
        ("nan * a", "not finite"),
        ("-inf * a", "not finite"),
        ("1e200 * (1e200 * a)", "not finite"),
        ("(a + b", "never closed"),
        ("a + b)", "has no '[(]'"),
        ("a (b)", "'-' is missing"),
        pytest.param("(" * 2000 + "a", "too deeply", id="deep"),
    ],
)
def test_a_malformed_expression_is_refused_with_its_cause(expression, cause):
    with pytest.raises(ConceptError, match=cause):
        parse(expression)


@quick
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.sampled_from(["a", "x-ray", "hot dog", "音楽"])), min_size=1))
def test_printed_terms_parse_back(terms):
    assert parse(" + ".join(f"{weight} * {name}" for weight, name in terms)) == terms


@quick
@given(st.text("ab1. +-*()", max_size=12))
def test_any_text_is_refused_or_gives_finite_weights_and_names(text):
    try:
        terms = parse(text)
    except ConceptError as error:
        assert "concept expression" in str(error)
    else:
        assert terms
        assert all(math.isfinite(weight) and name.strip() for weight, name in terms)
