"""The encoder, judged by NVIDIA's own tools."""

import re
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import strategies
from conformance.suite import DATA
from conformance.suite.harness.matrix import sampled
from conformance.suite.harness.pinnable import pinnable
from conformance.suite.harness.profiles import examples
from conformance.suite.spelling import as_nvdisasm_prints, tidied
from encoder import EncodingError, assemble, disassemble, vendor
from encoder.arch import ARCHS, get_arch
from encoder.control import CONTROL_MASK
from encoder.image import decode_program, encode_program, words
from encoder.instruction import decode
from encoder.table import forms
from encoder.text.program import format_at
from strategies.forms import instructions_of

pytestmark = [pytest.mark.subject("encoder"), pytest.mark.gate("encoding")]
each_arch = pytest.mark.parametrize("arch", ARCHS.values(), ids=str)
each_generation = pytest.mark.parametrize(
    "arch",
    [
        arch
        for generation, archs in groupby(ARCHS.values(), lambda arch: arch.generation)
        for arch in sampled(archs, 1, f"encoder {generation}")
    ],
    ids=str,
)


@pytest.fixture(scope="module")
def _nvdisasm():
    """Looked for first, or hypothesis would shrink the example that found it missing."""
    vendor.find_tool("nvdisasm")


needs_nvdisasm = pytest.mark.usefixtures("_nvdisasm")


@each_generation
@settings(max_examples=examples(2))
@given(data=st.data())
def test_text_and_bytes_round_trip(arch, data):
    image = encode_program(data.draw(st.lists(strategies.instructions(arch.name), max_size=6)))
    assert_round_trips(arch.name, image)


@pinnable("round-trip")
def assert_round_trips(arch, image):
    assert encode_program(decode_program(image, get_arch(arch))) == image, image.hex()
    text = disassemble(image, arch)
    assert assemble(text, arch) == image, text


@each_generation
@settings(max_examples=examples(2))
@given(data=st.data())
def test_no_bit_goes_unread(arch, data):
    """With any one bit flipped, a word is refused or means something that encodes back to it."""
    assert_every_bit_is_read(arch.name, data.draw(strategies.instructions(arch.name)).encode())


@pinnable("flipped-bits")
def assert_every_bit_is_read(arch, word):
    for flipped in (word ^ 1 << bit for bit in range(128)):
        try:
            again = decode(flipped, get_arch(arch)).encode()
        except EncodingError:
            continue
        assert again == flipped, hex(flipped)


def sample_of(form):
    """Generated instructions of a form, and among them every run of modifiers."""
    sample = []

    @settings(max_examples=examples(0.2), phases=[Phase.generate], database=None)
    @given(instructions_of(form))
    def collect(instruction):
        sample.append(instruction)

    collect()
    for modifiers in form.spellings:
        for instruction in reversed(sample):
            with suppress(EncodingError):  # A wider access may misalign these registers.
                instruction._replace(modifiers=modifiers).encode()
                sample.append(instruction._replace(modifiers=modifiers))
                break
    return sample


@each_generation
@needs_nvdisasm
def test_nvdisasm_reads_every_form_as_we_do(arch):
    image = encode_program(instruction for form in forms(arch) for instruction in sample_of(form))
    assert {each.form for each in decode_program(image, arch)} == {*forms(arch)}
    assert_nvdisasm_agrees(arch.name, image)


@each_generation
@needs_nvdisasm
@settings(max_examples=examples(0.04))
@given(data=st.data())
def test_nvdisasm_reads_any_instructions_as_we_do(arch, data):
    """A call of nvdisasm is dear, so an example may be long."""
    count = data.draw(st.integers(1, 64))
    program = [data.draw(strategies.instructions(arch.name)) for _ in range(count)]
    assert_nvdisasm_agrees(arch.name, encode_program(program))


@pinnable("nvdisasm")
def assert_nvdisasm_agrees(arch, image):
    arch = get_arch(arch)
    program = decode_program(image, arch)
    ours = [as_nvdisasm_prints(format_at(each, at), arch.sm) for at, each in enumerate(program)]
    theirs = [tidied(text) for text in vendor.nvdisasm_words(image, arch)]
    differences = [f"ours {a!r}, theirs {b!r}" for a, b in zip(ours, theirs, strict=True) if a != b]
    assert not differences, "\n".join(sorted(differences, key=len)[:20])


EMITTED = {
    "BAR", "BRA", "DADD", "DEPBAR", "DMUL", "EXIT", "F2FP", "FADD", "FFMA", "FMNMX", "FMUL",
    "HADD2", "HMMA", "I2FP", "IADD3", "IMAD", "ISETP", "LDG", "LDGDEPBAR", "LDGSTS", "LDS", "LDSM",
    "LOP3", "MOV", "MUFU", "NOP", "PRMT", "RED", "S2R", "SHF", "SHFL", "STG", "STS", "ULDC",
}  # fmt: skip
"""What ptxas makes of forms.ptx, by the mnemonics of SM86."""


@each_arch
def test_ptxas_writes_the_same_bits(arch):
    """Equal text does not imply equal bits, so every line of ptxas's that we accept is compared."""
    listing = vendor.nvdisasm(
        vendor.ptxas((DATA / "forms.ptx").read_text(), arch.name), "-c", "-hex"
    )
    halves = re.findall(r"/\* 0x([0-9a-f]{16}) \*/", listing)
    image = b"".join(int(half, 16).to_bytes(8, "little") for half in halves)

    compared = set()
    for at, (word, text) in enumerate(
        zip(words(image), vendor.nvdisasm_words(image, arch), strict=True)
    ):
        try:
            (ours,) = words(assemble(f"/*{16 * at:04x}*/ {text}", arch.name))
        except EncodingError:
            with pytest.raises(EncodingError):
                decode(word, arch)
            continue
        theirs = decode(word, arch)
        assert theirs.encode() == word, text
        if hidden := re.search(r"desc\(\w+\)", str(theirs)):
            (ours,) = words(assemble(re.sub(r"(?=\[\w+\.64)", hidden[0], text), arch.name))
        assert ours & ~CONTROL_MASK == word & ~CONTROL_MASK, text
        compared.add(theirs.form.sm86_mnemonic or theirs.mnemonic)
    absent = {"I2FP"} if arch.sm < 86 else set()
    assert compared >= (EMITTED if arch.sm < 90 else EMITTED | {"LDC"}) - absent
