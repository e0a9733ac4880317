"""What is public stays for good. `python tools/api_reference.py` records additions."""

import pytest

import unitylab as ul
from tools.api_reference import REFERENCE, SECTIONS, public_api, recorded_api, reference


def test_no_public_name_or_signature_has_changed():
    """To add an optional argument, edit its line in tests/public_api.txt."""
    assert public_api() == recorded_api()


def test_the_reference_has_every_name():
    assert sorted(name for _, names in SECTIONS.values() for name in names.split()) == sorted(ul.__all__)


def test_the_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference()


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Trainer"):
        ul.Trainer  # noqa: B018
