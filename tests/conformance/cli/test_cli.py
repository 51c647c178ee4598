"""The command line and the pytest plugin, from outside."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis.vendor.pretty import pretty

import reference_kernels as rk
from conformance.suite.harness.matrix import sampled
from reference_kernels.families import families


def test_build_disassemble_and_assemble(sassgate):
    built = sassgate(
        "build", "matmul", 64, 96, 64, "--orientation", "AtB", "--groups", 16, "--json"
    )
    facts = json.loads(built.stdout)
    assert facts["observed"]["instructions"] == facts["manifest"]["instructions"] == 155
    assert sassgate("disasm", facts["file"], "-o", "k.sass").returncode == 0
    assert sassgate("asm", "k.sass", "-o", "k.bin").returncode == 0
    assert (
        Path("k.bin").read_bytes()
        == rk.build_matmul(64, 96, 64, orientation="AtB", groups=16).image
    )
    assert sassgate("asm", "-", stdin="exit").stdout == "000fde0003800000_000000000000794d\n"


@pytest.mark.parametrize("arguments", ["softmax causal-backward-1024", "scatter 3 5", "update 7"])
def test_build_says_what_it_built(sassgate, arguments):
    done = sassgate("build", *arguments.split(), "-o", "k.sass")
    assert "sha256" in done.stdout
    assert ("erratum" in done.stdout) == ("1024" in arguments)
    assert Path("k.sass").read_text().endswith("EXIT ;\n")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (
            "asm typo.sass -o kept",
            "typo.sass:2: unknown sm_86 instruction FMLU; did you mean FMUL?",
        ),
        ("asm missing.sass", "missing.sass: No such file"),
        ("asm empty.sass", "holds no instruction"),
        ("asm good.sass -o good.sass", "is the input"),
        ("asm good.sass --arch sm_75", "unknown architecture"),
        ("asm good.sass -o k.cubin", "asm writes raw words"),
        ("disasm good.sass", "good.sass: the image has 4 bytes"),
        ("build matmul 33 32 32 -o kept", "nearest admitted: m=32"),
        ("build softmax casual-forward", "variant='causal-forward'"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(sassgate, arguments, complaint):
    for name, text in {
        "typo.sass": "NOP\nFMLU R0, R1, R2",
        "empty.sass": "",
        "good.sass": "EXIT",
        "kept": "x",
    }.items():
        Path(name).write_text(text)
    done = sassgate(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
    assert (Path("kept").read_text(), Path("good.sass").read_text()) == ("x", "EXIT")


def test_asm_starts_without_the_heavy_modules():
    command = [sys.executable, "-X", "importtime", "-m", "conformance.cli", "asm", "-"]
    done = subprocess.run(command, input="EXIT", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"encoder", "numpy", "hypothesis", "pytest", "rich"} == {"encoder"}


def test_check_prints_a_verdict_for_each_kernel(sassgate):
    done = sassgate(
        "check", "-k", "keeps_its_contract and scatter and not tuned", "-j", 1, "--json"
    )
    assert (done.returncode, json.loads(done.stdout)["verdicts"]) == (0, {"scatter": "passed"})
    assert sassgate("check", "-k", "no_such_test", "-j", 1).returncode == 2


def test_a_changed_kernel_fails_with_a_diff_until_it_is_frozen(sassgate, plant):
    plant("reference_kernels/update/build.py", "ids, loaded = 0, 2", "ids, loaded = 0, 3")
    check = ("check", "-k", "frozen_one and update", "-j", 1)
    done = sassgate(*check)
    assert done.returncode == 1
    assert "+[B------:R-:W3:Y:S15] LDG.E.64 R14, [R16] ;" in done.stdout
    assert sassgate("freeze", "--check").returncode == 1
    assert "3 of 60 rewritten" in sassgate("freeze").stdout
    assert sassgate(*check).returncode == 0


def test_a_gate_that_cannot_run_is_not_a_pass(sassgate, plant):
    plant("encoder/vendor.py", "if not path:", "if path or not path:")
    done = sassgate("check", "-k", "nvdisasm and sm_86", "-j", 1)
    assert done.returncode == 3
    assert "pip install nvidia-cuda-nvdisasm" in done.stdout
    assert sassgate("doctor").returncode == 3


def test_a_shadowing_module_is_named(sassgate):
    assert sassgate("doctor").returncode == 0
    Path("strategies.py").write_text("")
    assert "strategies.py shadows" in sassgate("doctor").stdout
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin"]
    assert (
        "strategies.py shadows"
        in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    )


def test_text_for_a_later_architecture_is_not_mistaken_for_sm86s(sassgate):
    sassgate("build", "update", 4, "--arch", "sm_90", "-o", "u.sass")
    assert "this listing is for sm_90" in sassgate("lint", "u.sass").stderr
    assert sassgate("lint", "u.sass", "--arch", "sm_90").stdout == "clean\n"


def test_lint(sassgate):
    Path("k.sass").write_text("[B------:R-:W0:Y:S02] LDG.E R0, [R2]\nFADD R1, R0, R0\nEXIT\n")
    done = sassgate("lint", "k.sass")
    assert (done.returncode, done.stdout.split(":")[:3]) == (
        1,
        ["k.sass", "2", " read-before-wait"],
    )
    assert (
        json.loads(sassgate("lint", "k.sass", "--json").stdout)["findings"][0]["cause"]["line"] == 1
    )
    Path("k.bin").write_bytes(rk.build_scatter(1, 1).image)
    assert sassgate("lint", "k.bin").stdout == "clean\n"
    assert sassgate("lint", "k.bin", "--registers", 16).returncode == 1
    Path("k.bin").write_bytes(bytes(16))
    assert sassgate("lint", "k.bin").returncode == 3


def test_a_failure_shrinks_is_saved_and_replays(sassgate, plant):
    right, wrong = "op.imad(index, tile, TILE, row)", "op.imad(index, tile, 16, row)"
    plant("reference_kernels/matmul/program.py", right, wrong)
    chosen = "keeps_its_contract and matmul and ABt and not tuned"
    done = sassgate("check", "-k", chosen, "-j", 1, "--profile", "seeded")
    (saved,) = Path("sassgate-out/failures").iterdir()
    assert done.returncode == 1
    assert f"sassgate replay {saved}" in done.stdout
    assert saved.name.startswith(("matmul_ABt_32x64x32-", "matmul_ABt_64x32x32-"))
    assert saved.stat().st_size < 5000

    plant("reference_kernels/matmul/program.py", wrong, right)
    replayed = sassgate("replay", saved)
    assert (replayed.returncode, "elements of output are wrong" in replayed.stdout) == (1, True)
    assert sassgate("replay", saved, "--rebuild").returncode == 0
    saved.write_bytes(saved.read_bytes()[:-9])
    assert sassgate("replay", saved).returncode == 2


@pytest.mark.parametrize("family", sampled([each.name for each in families()], 1, "mutants"))
def test_a_seeded_sample_of_mutants(sassgate, family):
    done = sassgate("check", "--mutants", "-k", family, "--sample", 75, "--json")
    campaign = json.loads(done.stdout)
    assert (done.returncode, campaign["survived"], len(campaign["mutants"])) == (0, 0, 75)


def test_a_failure_is_shrunk_for_a_bounded_time_and_shown_as_a_listing(
    sassgate, plant, monkeypatch
):
    monkeypatch.delenv("SASSGATE_MATRIX")
    scheduled = "schedule(rewritten, arch)"
    plant("encoder/lowering/__init__.py", scheduled, f"[each.stalls(2) for each in {scheduled}]")
    plant("conformance/judge/drawing.py", "SHRINK_SECONDS = 20", "SHRINK_SECONDS = 0")
    done = sassgate("check", "-k", "lowered_program and sm_86", "-j", 1)
    assert (done.returncode, "Shrinking was stopped after 0 s" in done.stdout) == (1, True)
    assert "] S2R R0, SR_TID.X ;" in done.stdout.partition("kernel=<Kernel generated")[2]
    assert "\\x00" not in done.stdout + pretty([rk.build_scatter(1, 1)])
