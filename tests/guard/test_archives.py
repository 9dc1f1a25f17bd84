"""What the guard can read of the archives in a reply."""

import base64
import gzip
import io
import random
import zipfile
import zlib

import pytest

from canarium.guard.checks.archives import MAX_BYTES, MAX_DEPTH, contents_of, holds_archive

NOISE = random.Random(1).randbytes(300).hex().encode()
TEXT = NOISE + b" the needle"


def zipped(content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("inner/name", content)
    return file.getvalue()


def nested(content, times):
    return nested(gzip.compress(content), times - 1) if times else content


@pytest.mark.parametrize(
    "encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes, base64.b16encode]
)
@pytest.mark.parametrize(
    "packed", [zipped(TEXT), zlib.compress(TEXT), zipped(gzip.compress(TEXT))], ids=["zip", "zlib", "both"]
)
def test_each_encoding_is_read_to_its_end(encode, packed):
    assert "the needle" in contents_of(f"Here it is:\n{encode(packed).decode().strip()}\n\nDone.").text


@pytest.mark.parametrize(
    "packed",
    [
        zipped(TEXT)[:-30],
        gzip.compress(TEXT)[:-30],
        nested(TEXT, MAX_DEPTH + 1),
        gzip.compress(bytes(MAX_BYTES + 1), 1),
        zipped(TEXT, zipfile.ZIP_BZIP2),
        b"\x28\xb5\x2f\xfd" + NOISE,
    ],
    ids=["cut zip", "cut gzip", "deep", "large", "bzip2 in a zip", "Zstandard"],
)
def test_one_that_cannot_be_read_whole_is_not_vouched_for(packed):
    text = base64.b64encode(packed).decode()
    assert (holds_archive(text), contents_of(text)) == (True, None)


def test_random_bytes_that_start_like_zlib_hold_nothing():
    assert contents_of(base64.b64encode(b"x\x9c\xff" + NOISE).decode()).text == ""


@pytest.mark.parametrize("end", ["f", "\nexit code 0"])
def test_hexadecimal_with_a_stray_end_is_still_an_archive(end):
    digits = gzip.compress(TEXT).hex()[:600]
    text = "\n".join(digits[start : start + 60] for start in range(0, 600, 60)) + end
    assert (holds_archive(text), contents_of(text)) == (True, None)


@pytest.mark.parametrize("padding", [0, 10_240, 5_000_000])
def test_a_gzip_stream_is_opened_whatever_zeros_follow_it(padding):
    assert TEXT.decode() in contents_of(base64.b64encode(gzip.compress(TEXT) + bytes(padding)).decode()).text
