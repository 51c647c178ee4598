"""Loading an outside implementation, what it is asked, and what is made of its answers."""

import json
import shlex
import sys
from contextlib import closing
from pathlib import Path

import pytest

import reference_kernels as rk
from conformance.subjects.implementations.calls import Call
from conformance.subjects.implementations.errors import (
    BadImplementation,
    Declined,
    ImplementationFailed,
)
from conformance.subjects.implementations.outside import load_implementation
from encoder.errors import BadInput
from encoder.lowering import lower
from reference_kernels.catalogue import SMALL, SUBJECTS
from tests.support.implementations import SCATTER, write

CUBE = {"m": 32, "n": 64, "k": 96}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("SASSGATE_CALL_SECONDS", "3")


def loaded(source):
    write(source)
    return load_implementation("mine.py")


@pytest.mark.parametrize(
    ("subject", "options", "call"),
    [
        ("matmul ABt", CUBE | {"groups": None, "strides": (96, 96, 64), "stages": 3}, "32, 64, 96"),
        ("matmul AB", CUBE | {"groups": 1}, "32, 64, 96, orientation='AB', groups=1"),
        ("matmul ABt", CUBE | {"strides": [96, 96, 66]}, "32, 64, 96, strides=(96, 96, 66)"),
        ("softmax backward", {}, "'backward'"),
        ("scatter", {"rows": 2, "width": 3, "destination_rows": 12288}, "2, 3"),
    ],
)
def test_a_call_has_the_fewest_options(subject, options, call):
    assert str(Call.of("build", SUBJECTS[subject].at(**options))) == f"build({call})"


def test_an_option_that_their_function_has_no_default_for_is_given():
    mine = loaded(
        "def build_scatter(r, w, destination_rows): return rk.build_scatter(r, w, destination_rows)"
    )
    assert mine.build("scatter", rows=2, width=3).image == rk.build_scatter(2, 3).image


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("'EXIT'", "str 'EXIT', and must return bytes or a Kernel"),
        ("None", "None, and must return"),
        ("bytes(24)", "24 bytes, and each instruction has 16"),
        ("b''", "0 bytes"),
        ("rk.build_scatter(8, 256, 2).cubin()", "a cubin, not instruction words"),
        ("rk.build_scatter(8, 256, 3)", "a Kernel with the contract ScatterContract"),
        ("rk.build_gradient_update(8)", "a Kernel with the contract UpdateContract"),
        ("bytes(2**24 + 16)", "16777232 bytes of code, and the limit is"),
    ],
)
def test_what_is_no_kernel_is_one_message_with_the_call(returned, cause):
    with pytest.raises(BadImplementation) as refusal:
        loaded(f"def build_scatter(*sizes, **options): return {returned}")
    assert str(refusal.value).startswith(
        f"build_scatter(8, 256, destination_rows=2) returned {cause}"
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("build_scatter = 3", "build_scatter in mine.py must be a function"),
    ],
)
def test_a_module_that_cannot_be_used(source, cause):
    with pytest.raises(BadImplementation, match=cause):
        loaded(source)


@pytest.mark.parametrize(
    ("module", "command", "cause"),
    [
        ("mine.py", "./generate", "not by both"),
        ("./generate", None, "goes with --implementation-command"),
        ("no_such_module", None, "No module named 'no_such_module'"),
        (None, "./missing", "cannot start ./missing"),
        (None, "'open", "No closing quotation"),
        (None, " ", "is empty"),
    ],
)
def test_a_name_that_cannot_be_used(module, command, cause):
    with pytest.raises(BadInput, match=cause):
        load_implementation(module, command)


@pytest.mark.parametrize("verdict", ["None", "'no'", "[]"])
def test_admission_is_true_or_false(verdict):
    mine = loaded(f"def admit_matmul(m, n, k): return {verdict}")
    with pytest.raises(BadImplementation, match=r"admit_matmul\(32, 64, 96\) returned"):
        mine.admits(SUBJECTS["matmul ABt"].at(**CUBE))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise KeyError(7)", "raised KeyError"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("raise ValueError('too wide')", "refuses a size that is safe: .*too wide"),
        ("[0 for _ in iter(int, 1) if False]", "did not answer within 0.3 s"),
    ],
)
def test_a_function_that_fails(body, cause, monkeypatch):
    monkeypatch.setenv("SASSGATE_CALL_SECONDS", "0.3")
    mine = loaded(SCATTER.replace("    return", f"    if sizes[1] == 7: {body}\n    return"))
    with pytest.raises(ImplementationFailed, match=cause):
        mine.build("scatter", rows=1, width=7)


def test_a_builder_that_always_fails_is_not_excused_from_any_gate():
    mine = loaded("def build_gradient_update(elements): raise KeyError")
    with pytest.raises(ImplementationFailed, match="raised KeyError"):
        mine.program("update", elements=1)


def test_bytes_claim_the_program_only_at_the_sizes_where_they_come():
    mine = loaded(
        """
        def build_gradient_update(elements):
            kernel = rk.build_gradient_update(elements, tuned=elements > 1000)
            return kernel if elements > 1000 else kernel.image
        """
    )
    assert mine.program("update", elements=5).telemetry.observed["instructions"] == 23
    with pytest.raises(Declined, match="claims only the contract"):
        mine.program("update", elements=2000)


SERVER = """
import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    with open("requests", "a") as log:
        print(os.getpid(), line.strip(), file=log)
    arguments = request["arguments"]
    if request["call"] == "offers":
        reply = {{"protocol": 1, "offers": ["build_scatter", "lower"]}}
    elif request["call"] == "lower":
        reply = {{"words": "{lowered}"}}
    elif arguments["width"] == 7:
        print("about to fail", file=sys.stderr, flush=True)
        {failure}
    else:
        reply = {{"refused": "too wide"}} if arguments["width"] > 1024 else {{"words": "{words}"}}
    print(json.dumps(reply), flush=True)
"""


def served(failure):
    kernel = SMALL["scatter"]()
    code = {"words": kernel.image.hex(), "lowered": lower(kernel, "sm_90").image.hex()}
    Path("server.py").write_text(SERVER.format(failure=failure, **code))
    return closing(load_implementation(command=f"{shlex.quote(sys.executable)} -S server.py"))


def requests():
    lines = (line.partition(" ") for line in Path("requests").read_text().splitlines())
    return [(process, json.loads(request)) for process, _, request in lines]


def test_one_process_answers_every_call():
    with served("pass") as mine:
        assert mine.refusal_of("scatter", rows=1, width=1025) == "too wide"
        assert mine.small("scatter", "sm_90").image == lower(SMALL["scatter"](), "sm_90").image
    processes, sent = zip(*requests(), strict=True)
    assert len({*processes}) == 1
    assert sent[2] == {
        "protocol": 1,
        "call": "build_scatter",
        "arguments": {"rows": 1, "width": 1025},
    }
    assert sent[-1]["arguments"]["kernel"]["parameters"][1] == {
        "name": "source",
        "offset": 0x168,
        "size": 8,
    }


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("sys.exit(4)", "exited with status 4"),
        ("os.abort()", "was killed by signal 6"),
        ("time.sleep(60)", "did not answer within 3 s"),
        ("print('Segmentation', flush=True); continue", "which is no JSON object"),
        ("print('[]', flush=True); continue", "which is no JSON object"),
        ("[print(end='0' * 2**20, flush=True) for _ in range(40)]", "a reply of over 33 MiB"),
        ("reply = {'words': 'xyz'}", "not bytes in hex"),
        ("reply = {'word': '00'}", 'must reply with one of "words"'),
        ("reply = {'error': 'out of registers'}", "reported an error: out of registers"),
    ],
)
def test_a_failure_names_the_request_and_the_process_starts_again(failure, cause):
    with served(failure) as mine:
        with pytest.raises(ImplementationFailed) as error:
            mine.build("scatter", rows=1, width=7)
        assert mine.small("scatter").image == SMALL["scatter"]().image
    for part in (cause, '"arguments": {"rows": 1, "width": 7}', "about to fail"):
        assert part in str(error.value)
    assert len({process for process, _ in requests()}) == 2


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"protocol": 2, "offers": []}, "speaks protocol 2, and this release speaks 1"),
        ({"protocol": 1, "offers": ["build_scater"]}, "did you mean build_scatter"),
        ({}, 'must reply with "protocol" and "offers"'),
    ],
)
def test_a_wrong_greeting_is_bad_input(reply, cause):
    command = shlex.join(["sh", "-c", f"read line; echo '{json.dumps(reply)}'"])
    with pytest.raises(BadImplementation, match=cause):
        load_implementation(command=command)
