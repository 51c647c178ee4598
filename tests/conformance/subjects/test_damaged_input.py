"""Whatever a reader is given, it answers in one line, quickly, and raises nothing else."""

import io
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference_kernels as rk
from conformance import BadInput
from conformance.subjects.files import read_stream
from conformance.subjects.loading import load
from conformance.subjects.plans import expressions
from conformance.subjects.plans.toml import read_plan
from conformance.suite.harness.profiles import examples
from encoder import assemble, disassemble, find_hazards
from encoder.binary import MAX_FILE_BYTES
from encoder.cubin import elf, read_cubin, with_constants
from strategies import problems
from tests.conftest import ROOT
from tests.support.nvcc import cubin_of, cuda_12_cubin_of

fuzzed = settings(max_examples=examples(8), deadline=20_000)
EDGES = [bytes([byte]) * size for byte in (0, 0x7F, 0x80, 0xFF) for size in (1, 4, 8)]
PIECES = [*"[]{}()=,.;:@!-+*/\"'`#%|\n\r\t\0\ufeffé٣", "0x", "R", "1e999", "9" * 5000, "[" * 2000]


@contextmanager
def one_line():
    complaints = []
    try:
        yield
    except BadInput as error:
        complaints = str(error).splitlines() or ["", ""]
    assert len(complaints) <= 1


@st.composite
def overwritten(draw, contents, regions):
    damaged = bytearray(contents)
    for _ in range(draw(st.integers(1, 4))):
        start, size = draw(st.sampled_from(regions))
        at = start + draw(st.integers(0, size - 1))
        new = draw(st.sampled_from(EDGES) | st.binary(min_size=1, max_size=4))
        damaged[at : at + len(new)] = new
    return bytes(damaged)


@st.composite
def edited(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        at, cut = draw(st.integers(0, len(text))), draw(st.integers(0, 6))
        text = text[:at] + draw(st.sampled_from(PIECES) | st.text(max_size=3)) + text[at + cut :]
    return text


def regions_of(cubin, *prefixes):
    sections = elf.parse(cubin).sections
    return [(s.offset, len(s.data)) for s in sections if s.data and s.name.startswith(prefixes)]


@pytest.mark.parametrize("compiled", [cubin_of, cuda_12_cubin_of], ids=["cuda13", "cuda12"])
@fuzzed
@given(name=st.sampled_from(["sine", "switches", "look_up", "recurses"]), data=st.data())
def test_a_cubin(compiled, name, data):
    cubin = compiled("resources.cu")
    header = elf.parse(cubin).header
    regions = [(0, 64), (header.sections_at, 64 * header.sections)]
    regions += regions_of(cubin, ".symtab", ".strtab", ".shstrtab", ".rel", ".nv.constant4")
    regions += regions_of(cubin, ".nv.info")[:1] + regions_of(
        cubin, f".nv.info._Z{len(name)}{name}"
    )
    damaged = data.draw(overwritten(cubin, regions))
    with one_line():
        read_cubin(damaged, name)
    with one_line():
        with_constants(damaged, {"taps": bytes(16)})


@fuzzed
@given(st.sampled_from(["inlines", "switches"]), st.data())
def test_a_line_table(name, data):
    cubin = cubin_of("resources.cu")
    ((start, size),) = regions_of(cubin, ".debug_line")
    regions = [(start, 32), (start, size), *regions_of(cubin, ".rel.debug_line")]
    with one_line():
        read_cubin(data.draw(overwritten(cubin, regions)), name)


def loaded(code):
    with one_line():
        load(code, None, 1, 1, [], 0, None)


@fuzzed
@given(st.data())
def test_raw_words(data):
    image = rk.build_scatter(2, 32).image
    damaged = data.draw(overwritten(image, [(0, len(image))]) | st.binary(max_size=64))
    loaded(damaged)
    for use in (disassemble, find_hazards):
        with one_line():
            use(damaged)


@fuzzed
@given(st.data())
def test_sass_text(data):
    text = data.draw(edited("top:\n" + disassemble(rk.build_scatter(2, 32).image) + "BRA top\n"))
    loaded(text + "\n")
    for use in (assemble, find_hazards):
        with one_line():
            use(text)


def test_a_huge_line_is_refused_at_once():
    with pytest.raises(BadInput, match="cannot read '@ !'"):
        assemble("@" + " " * 10**6 + "!")
    with pytest.raises(BadInput, match="line 1: this line has over 8192 characters"):
        assemble("".join(f"label{at}:" for at in range(10**5)))


@fuzzed
@given(data=st.data())
def test_toml(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp()
    (folder / "softmax.cubin").write_bytes(assemble("EXIT"))
    text = (ROOT / "examples/softmax.toml").read_text().replace(".cu", ".cubin")
    lines = text.splitlines()
    at = data.draw(st.sampled_from([at for at, line in enumerate(lines) if "=" in line]))
    values = [
        "true",
        "-1",
        "1.5",
        "nan",
        '""',
        "[]",
        "[[1]]",
        "{}",
        "{a=1}",
        "2000-01-01",
        "9" * 30,
    ]
    value = data.draw(st.sampled_from(values))
    shape = data.draw(st.sampled_from(["%s", "[%s]", "{max=%s}", "{one_of=[%s]}"]))
    lines[at] = f"{lines[at].partition('=')[0]}= {shape % value}"
    text = data.draw(edited(text) | st.just("\n".join(lines)))
    (folder / "plan.toml").write_bytes(text.encode())
    with one_line():
        plan = read_plan(folder / "plan.toml")
        problem = data.draw(problems(plan.contract, **plan.sizes))
        try:
            plan.build(problem)
        except OSError:  # The name of the code was hit.
            return


@fuzzed
@given(edited("min(ceil_div(n, 32), -n % 3 + 4 * n // 2)"))
def test_an_expression(text):
    with one_line():
        assert type(expressions.parse(text, ["n"])({"n": 5})) is int


@pytest.mark.parametrize(
    "command",
    [["lint"], ["asm"], ["disasm"], ["run", "--grid", 1, "--block", 1]],
    ids=lambda c: c[0],
)
def test_a_file_over_the_limit_is_not_read(sassgate, command):
    with Path("huge").open("wb") as file:
        file.truncate(2**40)
    done = sassgate(*command, "huge")
    assert (done.returncode, done.stderr) == (
        2,
        "sassgate: huge is larger than the limit of 128 MiB\n",
    )


def test_a_stream_is_read_no_further_than_the_limit():
    stream = io.BytesIO(bytes(2**21))
    with pytest.raises(BadInput, match="limit of 1 MiB"):
        read_stream(stream, "pipe", 2**20)
    assert stream.tell() == 2**20 + 1
    with pytest.raises(BadInput, match="the limit is"):
        read_cubin(bytes(MAX_FILE_BYTES + 1))


@pytest.mark.parametrize(
    ("contents", "what"),
    [
        (b"#include <math.h>\n__global__ void k() {}\n", "k is CUDA source"),
        (b".version 8.4\n.target sm_86\n", "k is PTX text"),
        (bytes.fromhex("50ed55ba 01001000") + bytes(8), "k has no (CUDA code|kernel)"),
        (b"// nothing\n", "k: there is no instruction"),
    ],
    ids=["cuda", "ptx", "fatbin", "comment"],
)
def test_a_foreign_file_is_named_for_what_it_is(tmp_path, contents, what):
    (tmp_path / "k").write_bytes(contents)
    with pytest.raises(BadInput, match=what):
        load(tmp_path / "k", None, 1, 1, [], 0, None)


def test_a_comment_may_quote_cuda():
    assert load("// __global__ void k()\nEXIT", None, 1, 1, [], 0, None)[0].image == assemble(
        "EXIT"
    )
