"""A kernel's `printf`, beside the C library's, which is what formats it after a run on a GPU."""

import ctypes
import struct
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.emulator.core.printing import TooWide, formatted


def ours(template, *arguments):
    left = iter(arguments)
    return formatted(template, lambda size: next(left) % 256**size, lambda _, most: b"text"[:most])


def libcs(template, *arguments):
    buffer = ctypes.create_string_buffer(1024)
    ctypes.CDLL(None).snprintf(buffer, len(buffer), template, *arguments)
    return buffer.value


def templates(flags, kinds):
    return st.from_regex(rf"<%[{flags}]{{0,3}}([1-9][0-9]?)?(\.[0-9]?)?({kinds})>", fullmatch=True)


glibc = pytest.mark.skipif(sys.platform != "linux", reason="the C library is not glibc")


@glibc
@given(templates("-+ #0", "(hh|h|l|ll)?[diuoxX]"), st.integers(-(2**63), 2**63 - 1))
def test_integers(template, value):
    assert ours(template.encode(), value) == libcs(template.encode(), ctypes.c_int64(value))


@glibc
@given(templates("-+ #0", "[fFeEaA]") | templates("-+ 0", "[gG]"), st.floats())
def test_floats(template, value):
    (bits,) = struct.unpack("<Q", struct.pack("<d", value))
    assert ours(template.encode(), bits) == libcs(template.encode(), ctypes.c_double(value))


def test_the_rest():
    printed = ours(b"%5.2s|%-3c|%*d|%p %p %s 100%% %y", 1, 65, -4, 7, 16, 0, 0)
    assert printed == b"   te|A  |7   |0x10 (nil) (null) 100% %y"
    with pytest.raises(TooWide):
        ours(b"%99999999999d", 1)
