"""Classification of the keys that the map hides."""

import pytest

from hopvec.definition import Label
from hopvec.visualization.keys import classify_personal_key

UUID = "3f2b8c1e-9d4a-4f6b-8a27-5c1d0e7f9b33"
SERIAL_KEYS = [f"n{index}" for index in range(200)]


@pytest.mark.parametrize(
    "personal_key",
    [
        *("jo@example.org", "Jo <jo@example.org>", "mailto:jo@example.org", "@jo_bloggs"),
        *("Jo Bloggs", "BLOGGS, JO", "Zoë O'Neil-Ávila", "jo.bloggs", "Иван Петров", "山田太郎"),
        *("+44 20 7946 0001", "(555) 010-0199", "5550100199", "555-0199", "12 High Street"),
        *("078-05-1120", "QQ 12 34 56 C", "123.456.789-09", "12345678Z"),
        *("4111 1111 1111 1111", "GB82WEST12345698765432", "192.0.2.7", "2001:db8::7"),
        *("tok_9e3779b1", "eyJhbGciOiJIUzI1NiJ9.e30.abc", "9f86d081884c7d659a2feaa0c55ad015", UUID),
        "https://example.org/~jo",
    ],
)
def test_single_personal_value_hides_key(personal_key):
    assert classify_personal_key(Label("Node", "k"), SERIAL_KEYS) is None
    assert classify_personal_key(Label("Node", "k"), [*SERIAL_KEYS, personal_key])


@pytest.mark.parametrize(
    ("label", "key_name", "keys"),
    [
        ("Person", "name", ["Cher", "Sting"]),
        ("Kunde", "name", ["Müller", "Schmidt"]),
        ("Customers", "id", ["amy1990", "bob12"]),
        ("User", "id", ["amy1990"]),
        ("GoldMember", "k", ["amy", "bob"]),
        ("Employee", "title", ["amy", "bob"]),
        ("Node", "userName", ["amy", "bob"]),
        ("Book", "authorName", ["Homer", "Ovid"]),
        ("Node", "accountNumber", ["1001", "1002"]),
        ("Node", "account_no", ["1001", "1002"]),
        ("Node", "nationalId", ["1001", "1002"]),
        ("Node", "SSN", ["1001", "1002"]),
        ("Node", "api_token", ["a", "b"]),
        ("BankAccount", "id", ["A17", "A18"]),
        ("Patient", "id", ["1", "2"]),
        ("PhoneNumber", "value", ["1001", "1002"]),
        ("Addresses", "k", ["1a", "2b"]),
        ("Product", "id", ["P1", "jo@example.org"]),
    ],
)
def test_personal_label_or_key_name_hides_key(label, key_name, keys):
    assert classify_personal_key(Label(label, key_name), keys)


@pytest.mark.parametrize(
    ("label", "key_name", "keys"),
    [
        ("Airport", "code", ["AUS", "LHR"]),
        ("Node", "k", ["AUS", "P-1042", "B07XJ8C8F5", "1155073"]),
        ("Product", "id", ["4006381333931", "SKU-555-0199", UUID]),
        ("Node", "productId", ["4006381333931", UUID]),
        ("Edition", "isbn", ["978-3-16-148410-0"]),
        ("Movie", "title", ["Forrest Gump", "The Matrix"]),
        ("City", "name", ["New York", "東京"]),
        ("User", "userId", ["1", "610"]),
        ("Customer", "id", ["c1", "c2"]),
        ("Day", "date", ["2024-01-05", "2024-01-05T10:00:00Z"]),
        ("Person", None, [f"4:{UUID}:7"]),
    ],
)
def test_public_key_stays_visible(label, key_name, keys):
    assert classify_personal_key(Label(label, key_name), keys) is None


def test_composite_key_is_personal_if_any_part_is():
    keys = [f"t{number % 2},{number}" for number in range(9)]
    assert classify_personal_key(Label("Part", ("plant", "id")), keys) is None
    assert classify_personal_key(Label("Part", ("plant", "phone")), keys) == "phone numbers"
