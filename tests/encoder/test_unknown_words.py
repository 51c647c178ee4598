"""A word that is not understood, or a listing with no controls, is never clean nor a finding."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance import KernelFault, launch
from encoder import EncodingError, assemble, disassemble, find_hazards, vendor
from encoder.arch import ARCHS, SM86, SM90
from encoder.text import unknown
from tests.encoder.test_hazards import COMPARE, HMMA, program

NO_SUCH_OPCODE = ".inst 0x000fe200000000000000000000007fff"
COUNTED_BRANCH = ".inst 0x000fea0003a000000000001000007947"
COPY = """.version 8.7
.target sm_86
.address_size 64
.visible .entry copy(.param .u64 data) {
  .reg .u64 at; .reg .u32 value;
  ld.param.u64 at, [data]; cvta.to.global.u64 at, at;
  ld.global.u32 value, [at]; st.global.u32 [at+4], value; ret;
}
"""


def kinds(text, arch=None):
    found = [each.kind for each in find_hazards(text, arch)]
    assert [each.kind for each in find_hazards(assemble(text, arch or "sm_86"), arch)] == found
    return found


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("s1 | LDS R2, [R0]", "FADD R4, R2, R2", "read-before-wait"),
        ("w0 | LDS R2, [R0]", "MOV R2, RZ", "write-before-wait"),
        ("STS [R0], R2", "MOV R2, RZ", "overwrite-before-wait"),
        (f"s1 | {HMMA}", "MOV R0, R16", "read-too-soon"),
        (f"s1 | {COMPARE}", "@P0 EXIT", "guard-too-soon"),
    ],
)
def test_no_finding_rests_on_a_path_through_an_unknown_word(first, second, kind, arch):
    before, after = program(f"{first}; {second}").split("\n", 1)
    assert kinds(f"{before}\n{NO_SUCH_OPCODE}\n{after}", arch) == ["unchecked"]
    assert kinds(f"{NO_SUCH_OPCODE}\n{before}\n{after}", arch) == ["unchecked", kind]


def test_a_path_around_an_unknown_word_is_still_checked():
    text = f"LDS R2, [R0]\n@P0 BRA on\n{NO_SUCH_OPCODE}\non: MOV R4, R2\nEXIT"
    assert kinds(text) == ["unchecked", "read-before-wait"]


def test_an_unknown_word_may_be_the_exit():
    assert kinds(f"{NO_SUCH_OPCODE}\nNOP") == ["unchecked"]
    assert kinds(f"@P0 BRA on\n{NO_SUCH_OPCODE}\non: NOP") == ["unchecked", "off-the-end"]


@given(st.lists(st.binary(min_size=16, max_size=16) | st.just(assemble("BRA 0x0")), max_size=5))
def test_any_words_survive_text(words):
    image = assemble("NOP") + b"".join(words)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unknown, "opcodes_of", lambda *_: {})
        assert assemble(unknown.disassemble_all(image, SM86).text) == image


def test_disasm_goes_on_past_an_unknown_word_and_names_it(sassgate):
    illegal_control = ".inst 0x000ffe0003800000000000000000794d"
    image = assemble(f"top: NOP\n{COUNTED_BRANCH}\n{NO_SUCH_OPCODE}\n{illegal_control}\nBRA top")
    Path("k.bin").write_bytes(image)
    done = sassgate("disasm", "k.bin")
    assert (done.returncode, "3 of 5 words are unknown" in done.stderr) == (3, True)
    assert f"{COUNTED_BRANCH} ;  // unknown: " in done.stdout
    assert "nvdisasm reads it as BRA.INC\n" in done.stdout
    assert json.loads(sassgate("asm", "-", "-o", "again", "--json", stdin=done.stdout).stdout)
    assert Path("again").read_bytes() == image
    assert "nvdisasm reads it as BRA.INC" in sassgate("lint", "k.bin").stdout
    with pytest.raises(EncodingError, match="instruction 1"):
        disassemble(image)


def test_a_word_is_named_whatever_stands_beside_it(monkeypatch):
    move = int.from_bytes(assemble("UMOV UR4, 0x1"), "little")
    assert unknown.opcodes_of([0, move, 2**128 - 1], SM90) == {move: "UMOV"}

    def missing(name):
        raise vendor.ToolMissing(name)

    monkeypatch.setattr(vendor, "find_tool", missing)
    assert unknown.opcodes_of([move], SM90) == {}


def test_a_raw_word_has_all_of_its_digits():
    with pytest.raises(EncodingError, match=r"line 1: \.inst takes one word"):
        assemble(".inst 0x794d")


def test_a_listing_without_controls_says_so_once(sassgate):
    cubin = vendor.ptxas(COPY, "sm_86")
    Path("bare.sass").write_text(vendor.nvdisasm(cubin))
    Path("whole.sass").write_text(vendor.nvdisasm(cubin, "-hex"))
    done = sassgate("lint", "bare.sass")
    assert (done.returncode, done.stdout.count("has no controls")) == (3, 1)
    assert "-hex" in done.stdout
    assert "found 0" in done.stdout
    assert "has no controls" in sassgate("asm", "bare.sass").stderr
    assert sassgate("lint", "whole.sass").stdout == "clean\n"

    data = np.int32([7, 0])
    with pytest.raises(KernelFault, match="unsupported: this listing has no controls"):
        launch("bare.sass", grid=1, block=1, args=[data])
    launch("bare.sass", grid=1, block=1, args=[data], checks=False)
    assert data.tolist() == [7, 7]
