"""The certificate file: old ones stay readable, and damaged ones prove nothing false."""

import base64
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ssc.oracles import KINDS, VERSION1, VERSION2, stored
from unicone import InputError, InvalidCertificate
from unicone.ssc import load_certificate, verify

pytestmark = pytest.mark.filterwarnings("error")


def packed(dtype):
    return lambda values: base64.b64encode(np.array(values, dtype).tobytes()).decode()


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-1, 30)
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(KINDS)
    | st.integers().map(hex)
    | st.lists(st.floats(), max_size=9).map(packed("<f8")),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["cut", "first", "second", "weights"]), inner)
    ),
    max_leaves=6,
)


def truth(kind):
    return "fails" if kind == "witness" else "holds"


def text_of(kind):
    return (VERSION1 / f"{kind}.json").read_bytes()


def assert_proves_nothing_false(kind, path):
    H = stored(kind)[0]
    # Dust makes any of these matrices fail, and the unit vectors make any hold.
    opposite = np.hstack([H, np.eye(len(H))]) if kind == "witness" else H + 1e-300
    with suppress(InvalidCertificate):
        assert verify(H, path) == truth(kind)
    with suppress(InvalidCertificate):
        assert verify(opposite, path) != truth(kind)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates") / "certificate.json"


@pytest.mark.parametrize("kind", KINDS)
def test_version_one_is_read_verified_and_written_back_unchanged(kind, path):
    H, certificate = stored(kind)
    assert certificate.kind == kind
    assert verify(H, certificate) == verify(H, str(VERSION1 / f"{kind}.json")) == truth(kind)
    certificate.save(path)
    assert json.loads(path.read_bytes()) == json.loads(text_of(kind))


def test_version_two_is_read_verified_and_written_back_unchanged(path):
    H, certificate = stored("regions", VERSION2)
    assert (certificate.version, verify(H, certificate)) == (2, "holds")
    certificate.save(path)
    assert json.loads(path.read_bytes()) == json.loads((VERSION2 / "regions.json").read_bytes())


def test_version_one_ignores_the_keys_of_version_two(path):
    path.write_bytes(text_of("regions").replace(b'"weights"', b'"definite":true,"weights"'))
    assert verify(stored("regions")[0], path) == "holds"


@settings(max_examples=300)
@given(kind=st.sampled_from(KINDS), value=json_values, delete=st.booleans(), data=st.data())
def test_fuzzed_fields(kind, value, delete, data, path):
    content = json.loads(text_of(kind))
    holder, key = content, data.draw(st.sampled_from(list(content)[::-1]))
    while isinstance(holder[key], list | dict) and data.draw(st.integers(0, 3)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = value
    if delete and value is None:
        del holder[key]
    path.write_text(json.dumps(content))
    assert_proves_nothing_false(kind, path)


@pytest.mark.parametrize("kind", KINDS)
def test_fuzzed_bytes(kind, path):
    rng, alphabet = np.random.default_rng(0), list(b'AQgw/+f79801=-,"[{\x00\xff')
    for _ in range(150):
        text = np.frombuffer(text_of(kind), np.uint8).copy()
        text[rng.integers(len(text), size=2)] = rng.choice(alphabet, 2)
        path.write_bytes(text.tobytes())
        assert_proves_nothing_false(kind, path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "not valid JSON"),
        (text_of("regions")[:-9], "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"9" * 100_000, "not valid JSON"),
        (b"[" + b"0," * 2**22 + b"0]", "larger"),
        (b"[]", "not a unicone certificate"),
        (text_of("pairs").replace(b'"version":1', b'"version":3'), "version"),
        (text_of("pairs").replace(b'"version":1', b'"version":true'), "version"),
        (text_of("pairs").replace(b'"pairs"', b'"trust me"'), "damaged"),
        (text_of("witness").replace(b"-0x1", b"-1"), "damaged"),
        (text_of("separable").replace(b"[", b"[" + b"9" * 30 + b","), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_certificate_is_refused_with_its_cause(text, cause, path):
    path.write_bytes(text)
    with pytest.raises(InvalidCertificate, match=cause):
        load_certificate(path)


def test_what_cannot_be_read_is_bad_input(tmp_path):
    for certificate in tmp_path / "absent.json", tmp_path, None, 0, {"kind": "witness"}:
        with pytest.raises(InputError):
            verify(np.eye(2), certificate)
