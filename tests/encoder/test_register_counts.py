"""setmaxnreg in the hazard check and in cubins, and what else a cubin declares for Hopper."""

from dataclasses import replace

import pytest

from encoder import Binary, EncodingError, assemble, find_hazards
from encoder.arch import SM90
from encoder.cubin import elf, read_code, read_cubin, validate_cubin, write_cubin
from encoder.cubin.attributes import Attribute, empty, parse_records
from encoder.cubin.clusters import declared_cluster
from encoder.hazards.scheduler import schedule
from encoder.image import encode_program
from tests.encoder.test_hazards import program
from tests.encoder.test_product_hazards import PIPELINES
from tests.support.nvcc import cubin_of
from tests.support.ptx_probes import cubin_around

each_target = pytest.mark.parametrize("target", ["sm_90a", "sm_120a"])
ASK = "w0 | USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8"
TESTED = f"ask:; {ASK}; b0 | PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0"
RAISE, LOWER = f"{TESTED}; @!P0 BRA ask", "USETMAXREG.DEALLOC.CTAPOOL 0x28"


def written(text):
    image = assemble(program(text), "sm_90a")
    return Binary(image=image, arch="sm_90", registers=168, parameter_base=SM90.parameter_base)


@each_target
def test_a_compiled_kernel_is_clean_until_it_asks_for_fewer_than_it_names(target):
    binary = read_code(cubin_of("setmaxnreg.cu", target))
    assert (binary.registers, find_hazards(binary)) == (168, [])
    fewer = (
        each.with_operand("count", 200) if each.traits.takes_registers else each
        for each in binary.instructions
    )
    (finding,) = find_hazards(replace(binary, image=encode_program(fewer)))
    assert finding.kind == "register-count"
    assert "TRY_ALLOC" in finding.cause.text


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (f"{RAISE}; MOV R229, RZ", None),
        (f"{RAISE}; MOV R230, RZ", "ask for 233 registers"),
        (f"ask:; {ASK}; b0 | BRA.U !UP0, ask; MOV R229, RZ", None),
        (f"{TESTED}; @!P0 EXIT; MOV R229, RZ", None),
        (f"{LOWER}; MOV R37, RZ", None),
        (f"{LOWER}; MOV R38, RZ", "ask for 41 registers"),
        (f"{LOWER}; {RAISE}; MOV R229, RZ", None),
        (f"@UP1 {LOWER}; MOV R38, RZ", "ask for 41 registers"),
        (f"top:; MOV R38, RZ; {LOWER}; @P1 BRA top", "ask for 41 registers"),
        (f"MOV R200, RZ; {RAISE}", "declare 203 registers"),
        (f"@P1 BRA on; {RAISE}; on:; MOV R200, RZ", "declare 203 registers"),
        (f"{ASK}; MOV R200, RZ", "repeat instruction 0 (0x0000) until its predicate is true"),
        (
            f"{TESTED}; @P0 BRA ask; MOV R200, RZ",
            "repeat instruction 0 (0x0000) until its predicate is true",
        ),
    ],
)
def test_the_limit_is_the_least_on_any_path(text, fix):
    assert [each.fix for each in find_hazards(written(text))] == ([fix] if fix else [])
    if fix:
        with pytest.raises(EncodingError, match="its code needs"):
            write_cubin(written(text))
    else:
        assert read_cubin(write_cubin(written(text))).compiled_for == "sm_90a"


def test_a_cubin_must_declare_that_its_count_changes():
    cubin, record = write_cubin(written(LOWER)), empty(Attribute.REALLOCATES_REGISTERS)
    assert cubin.count(record) == 1
    with pytest.raises(EncodingError, match="does not declare that"):
        validate_cubin(cubin.replace(record, empty(Attribute.WORKAROUND_2861232)))


def test_the_scheduler_refuses_to_guess():
    with pytest.raises(EncodingError, match="controls of USETMAXREG cannot be derived"):
        schedule(written(LOWER).instructions, SM90)


def declared(cubin):
    file = elf.parse(cubin)
    kept = (
        Attribute.CLUSTER_SIZE, Attribute.EXPLICIT_CLUSTER, Attribute.REALLOCATES_REGISTERS,
        Attribute.MAXIMUM_REGISTERS,
    )  # fmt: skip
    records = parse_records(file.section(".nv.info.k0")).records
    return file.section(".nv.compat").data, [each for each in records if each[0] in kept]


@pytest.mark.parametrize(
    ("target", "directives", "body", "cluster"),
    [
        ("sm_90", ".explicitcluster .reqnctapercluster 2, 2, 1", "", (2, 2, 1)),
        ("sm_120", ".reqnctapercluster 4", "", (4, 1, 1)),
        ("sm_90", ".explicitcluster", "", ()),
        ("sm_90a", ".maxnreg 64", "setmaxnreg.inc.sync.aligned.u32 232;", ()),
        ("sm_120a", ".maxnreg 64", "setmaxnreg.dec.sync.aligned.u32 40;", ()),
        ("sm_90a", "", PIPELINES["one group behind"], ()),
        ("sm_90", "", "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [m, {c0}], [s];", ()),
    ],
    ids=["both", "size", "explicit", "inc", "dec", "wgmma", "tensor map"],
)
def test_a_cubin_is_written_with_what_ptxas_declared(target, directives, body, cluster):
    theirs = cubin_around([body], target, directives)
    ours = write_cubin(read_cubin(theirs))
    assert declared(ours) == declared(theirs)
    assert declared_cluster(read_cubin(ours)).size == cluster
