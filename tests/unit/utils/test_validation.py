"""Validation of names and format versions."""

import pytest

from hopvec.errors import InputError
from hopvec.utils.validation import check_format, require_names, suggest_name


def test_check_format_rejects_only_newer_formats():
    check_format("The model", 2, 2)
    with pytest.raises(InputError, match=r"The model is stored in format 3.*up to format 2"):
        check_format("The model", 3, 2)


def test_require_names_reports_first_unknown_name():
    with pytest.raises(InputError, match=r"^No label: 'airport'\. Did you mean 'Airport'\?$"):
        require_names(["Country", "airport", "x"], ["Airport", "Country"], "No label")


def test_suggest_name_lists_names_without_close_match():
    assert suggest_name("x", ["Country", "Airport"]) == "There are: Airport, Country."
    assert suggest_name("x", []) == "There are: none."
