"""Texts for the property tests: any Unicode, mixed with the pieces that our scanners treat specially."""

from hypothesis import strategies as st


def pieces(*special, most=12):
    return st.lists(st.one_of(st.sampled_from(special), st.sampled_from(special), st.text(max_size=3)), max_size=most)
