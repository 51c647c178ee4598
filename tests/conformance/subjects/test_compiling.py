""".cu and .ptx files, compiled on the way in."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from conformance import KernelFault, launch
from conformance.subjects import compiling
from encoder.vendor import ToolMissing
from tests.conftest import ROOT
from tests.encoder.test_unknown_words import COPY

FILL = '#include "value.h"\n__global__ void fill(int *x) { x[threadIdx.x] = VALUE + EXTRA; }\n'


@pytest.fixture(autouse=True)
def calls(sassgate, tmp_path, monkeypatch):
    """An empty cache, and the compilations of this process."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    made, call = [], compiling._call
    monkeypatch.setattr(compiling, "_call", lambda *given: made.append(given) or call(*given))
    return made


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def filled(source="k.cu", **options):
    x = np.zeros(1, np.int32)
    launch(source, grid=1, block=1, args=[x], **options)
    return int(x[0])


def test_the_cache_follows_every_input(calls):
    write("k.cu", FILL)
    write("headers/value.h", "#define VALUE 1\n")
    options = {"include": ["headers"], "define": {"EXTRA": 10}}
    assert filled(**options) == filled(**options) == 11
    Path("k.cu").touch()
    assert (filled(**options), len(calls)) == (11, 1)
    write("headers/value.h", "#define VALUE 2\n")
    assert filled(**options) == 12
    write("value.h", "#define VALUE 3\n")  # Found first, though it is new.
    assert filled(**options) == 13
    assert filled(define=["EXTRA=20"]) == 23
    write("k.cu", FILL.replace("+", "-"))
    assert (filled(define=["EXTRA=20"]), len(calls)) == (-17, 5)
    for entry in Path("cache/sassgate").iterdir():
        entry.write_bytes(entry.read_bytes()[:-99])
    assert filled(define=["EXTRA=20"]) == -17


def test_a_users_text_reaches_no_shell():
    folder = "a $(touch pwned) `touch pwned`, it's #1 é"
    write(f"{folder}/-k.cu", FILL)
    write(f"{folder}/in, here/value.h", "#define VALUE 1\n")
    options = {"include": [f"{folder}/in, here"], "define": ['EXTRA=max(2, (int)sizeof "$(id)")']}
    assert filled(f"{folder}/-k.cu", **options) == 7
    write(f"{folder}/in, here/value.h", "#define VALUE 2\n")
    assert filled(f"{folder}/-k.cu", **options) == 8


def test_every_command_takes_source_with_its_flags(sassgate):
    Path("k.cu").write_text(f"// é\n{FILL}", encoding="utf-8-sig", newline="\r\n")
    write("headers/value.h", "#define VALUE 1\n")
    np.save("x.npy", np.zeros(2, np.int32))
    flags = "-I", "headers", "-DEXTRA=4"
    assert sassgate("lint", "k.cu", *flags).stdout == "clean\n"
    assert ".target sm_90" in sassgate("disasm", "k.cu", "--arch", "sm_90", *flags).stdout
    assert sassgate("run", "k.cu", "--grid", 1, "--block", 2, *flags, "x.npy").returncode == 0
    assert np.load("sassgate-out/x.0.npy").tolist() == [5, 5]
    done = sassgate("run", "k.cu", "--grid", 1, "--block", 3, *flags, "x.npy")
    assert (done.returncode, "from k.cu:3" in done.stdout) == (1, True)


def test_verify_takes_source_in_its_plan_or_beside_it(sassgate):
    for name in ("softmax.cu", "softmax.toml"):
        shutil.copy(ROOT / "examples" / name, name)
    text = Path("softmax.cu").read_text()
    write("softmax.cu", text.replace("softmax_row<true>", "softmax_row<SAFE>"))
    write("softmax.toml", 'define = ["SAFE=true"]\n' + Path("softmax.toml").read_text())
    sizes = "--set", "width=64", "--examples", 2
    assert sassgate("verify", "softmax.cu", *sizes).returncode == 0
    assert sassgate("verify", "softmax.toml", "-D", "SAFE=false", *sizes).returncode == 1


def test_ptx_names_its_own_lines(sassgate):
    Path("k.ptx").write_text(f"// é\n{COPY}", encoding="utf-8-sig", newline="\r\n")
    assert sassgate("lint", "k.ptx").stdout == "clean\n"
    with pytest.raises(KernelFault, match=r"from k\.ptx:8"):
        filled("k.ptx")


@pytest.mark.parametrize(
    ("name", "text", "flags", "complaint"),
    [
        ("k.cu", "\n__global__ void k() { oops; }", (), 'k.cu(2): error: identifier "oops"'),
        ("k.cu", FILL, (), "k.cu:1:10: fatal error: value.h"),
        ("k.ptx", COPY.replace("ret;", "rte;"), (), "k.ptx, line 7"),
        ("k.cu", FILL, ("-I", "nowhere"), "there is no folder nowhere"),
        ("k.cu", FILL, ("-D", "1=2"), "does not define a macro"),
        ("k.cu", FILL, ("--arch", "sm_75"), "unknown architecture"),
        ("k.cu", "\0".join(FILL), (), "k.cu is binary or UTF-16"),
    ],
)
def test_what_does_not_compile_says_why(sassgate, name, text, flags, complaint):
    write(name, text)
    done = sassgate("lint", name, *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert "sassgate_unit" not in done.stderr


def test_flags_are_not_dropped_in_silence():
    with pytest.raises(ValueError, match=r"no \.cu or \.ptx file"):
        launch("NOP\nEXIT", grid=1, block=1, define=["N=1"])


def test_a_missing_host_compiler_is_named(monkeypatch):
    write("k.cu", FILL)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolMissing, match="gcc"):
        filled()


def test_a_buffer_of_zeros_needs_no_file(sassgate):
    write("k.cu", "__global__ void k(int *x, short *y) { y[threadIdx.x] = x[0] + 1; x[1] = 2; }")
    run = "run", "k.cu", "--grid", 1, "--block", 1
    assert sassgate(*run, "i32[2]", "i16[1, 2]").returncode == 0
    assert np.load("sassgate-out/buffer.1.npy").tolist() == [[1, 0]]
    assert sassgate(*run, "i32[2]", "i32[2]").stdout.count("became") == 2
    assert "limit" in sassgate(*run, "i32[2]", "i16[99999,99999]").stderr


def test_the_cache_sees_system_headers_and_those_that_were_asked_after(monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", f"-isystem {Path.cwd()}/system")
    extra = '#if __has_include("extra.h")\n#define EXTRA 10\n#else\n#define EXTRA 0\n#endif\n'
    write("k.cu", extra + FILL)
    for value in (1, 2):
        write("system/value.h", f"#define VALUE {value}\n")
        assert filled() == value
    write("extra.h", "")
    assert filled() == 12


def test_a_header_that_is_saved_during_a_compilation(monkeypatch):
    write("k.cu", FILL)
    write("value.h", "#define VALUE 1\n")
    with monkeypatch.context() as patch:
        call = compiling._call
        patch.setattr(
            compiling, "_call", lambda *a: call(*a) or write("value.h", "#define VALUE 2")
        )
        assert filled(define=["EXTRA=0"]) == 1
    assert filled(define=["EXTRA=0"]) == 2
