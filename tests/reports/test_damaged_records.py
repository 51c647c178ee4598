"""A stored file that is damaged or too large is refused by name, at once and with no traceback."""

import io
import json
import zipfile
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.app import app
from conformance.judge.cases import Case
from conformance.suite.harness.matrix import sampled
from encoder.errors import BadInput
from reports.errors import BadRecord
from tests.conftest import ROOT
from tests.reports.test_reports import saying

COMMAND = typer.main.get_command(app)
STORED = ROOT / "tests/stored"
FAILURE = next((STORED / "1").glob("scatter*.npz"))
ESCAPE = "\x1b[2J"
ODD = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", "text", [], [[]], [7], {}, {"a": 7}]
RECORDS = {
    "sassgate-out/results.json": json.loads(saying("s").results.to_json()),
    "sassgate-out/mutants.json": json.loads((STORED / "1/mutants.json").read_text()),
    "sassgate-out/history.jsonl": json.loads((STORED / "1/history.jsonl").read_text()),
    "sassgate-out/stand-in-1.json": json.loads((STORED / "1/hardware.json").read_text()),
    "sassgate-out/runs/verify-1.json": json.loads((STORED / "1/run.json").read_text()),
    "sassgate-baselines.json": json.loads((STORED / "1/baselines.json").read_text()),
}


def store(records):
    for name, record in records.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(record if isinstance(record, str) else json.dumps(record))


def places(value):
    """Each container in it, with one of its keys. Of a list, only the first two."""
    keys = value if isinstance(value, dict) else range(min(len(value), 2))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", sampled(RECORDS, 2, "odd values"))
def test_any_odd_value_is_refused_or_shown(sassgate, monkeypatch, name):
    monkeypatch.setattr("reports.views.html.figures.telemetry", lambda *_: [])
    monkeypatch.setattr("reports.views.html.figures.ratios", lambda *_: [])
    monkeypatch.setattr("reports.views.html.render", lambda bundle: "")
    store(RECORDS)
    refusals = []
    record = deepcopy(RECORDS[name])
    for container, key in places(record):
        own = container[key]
        for container[key] in ODD[:: 1 if isinstance(own, dict | list) else 2]:
            store({name: record})
            try:
                COMMAND(["report"], standalone_mode=False)
            except BadRecord as error:
                refusals.append(str(error))
        container[key] = own
    assert refusals
    assert [each for each in refusals if Path(name).name not in each] == []


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("sassgate-baselines.json", {"pinned": []}, "pinned must be an object"),
        ("sassgate-baselines.json", {"counts": {"case": {"cycles": "9"}}}, "counts.case.cycles"),
        ("sassgate-baselines.json", "[" * 200_000, "nested too deeply"),
        ("sassgate-out/results.json", {"results": [{"notes": 7}]}, "results[0] lacks 'test'"),
        ("sassgate-out/results.json", " " * 2**25, "limit of 16 MiB"),
        ("sassgate-out/results.json", "[[]]," * 10**6, "limit of 2000000 values"),
        ("sassgate-out/stand-in-1.json", {"failures": {"../x.npz": ""}}, "not the name of"),
        ("sassgate-out/runs/verify-1.json", {"format": 2}, "it has format 2"),
    ],
    ids=range(8),
)
def test_report_names_the_file_and_the_cause(sassgate, name, change, cause):
    store(RECORDS | {name: change if isinstance(change, str) else RECORDS[name] | change})
    done = sassgate("report")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert name in done.stderr
    assert cause in done.stderr


def test_no_escape_code_reaches_the_terminal(sassgate):
    bundle, function = saying(ESCAPE), json.dumps(f"{ESCAPE}.py:f")
    run = RECORDS["sassgate-out/runs/verify-1.json"]
    store(
        {
            "sassgate-out/results.json": bundle.results.to_json(),
            "sassgate-out/mutants.json": bundle.mutation.to_json(),
            "sassgate-out/history.jsonl": {"format": 1} | vars(bundle.history.timings[0]),
            "sassgate-out/runs/1.json": run | dict.fromkeys(["subject", "date", "detail"], ESCAPE),
            "bad.toml": f'format = 1\ncontract = "softmax"\nfunction = {function}',
            "bad.sass": f"{ESCAPE}\n",
        }
    )
    case = Case.load(FAILURE)
    saved = Case(case.kernel, case.arguments, ESCAPE).save(Path())
    for command in (["report"], ["replay", saved], ["verify", "bad.toml"], ["lint", "bad.sass"]):
        done = sassgate(*command)
        assert "\x1b" not in done.stdout + done.stderr
        assert r"\x1b[2J" in done.stdout + done.stderr


@given(st.data())
def test_a_failure_with_any_bytes_lost(tmp_path_factory, data):
    whole = FAILURE.read_bytes()
    start = data.draw(st.integers(0, len(whole) - 1))
    patch = data.draw(st.binary(max_size=9))
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(whole[:start] + patch + whole[start + data.draw(st.integers(1, 9)) :])
    try:
        outcome = Case.load(path).kernel
    except BadInput as error:
        outcome = str(error)
    assert outcome == Case.load(FAILURE).kernel or "damaged.npz is not a saved" in outcome


@pytest.mark.parametrize("member", ["header", "image", "argument_1", "stray"])
def test_a_member_that_inflates_is_refused_by_its_declared_size(sassgate, member):
    size, prefix = 200 * 2**20, io.BytesIO()
    np.lib.format.write_array_header_1_0(
        prefix, {"descr": "|u1", "fortran_order": False, "shape": (size,)}
    )
    with (
        zipfile.ZipFile(FAILURE) as old,
        zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in {*old.namelist()} - {f"{member}.npy"}:
            new.writestr(name, old.read(name))
        with new.open(f"{member}.npy", "w") as stream:
            stream.writelines([prefix.getvalue(), *[bytes(2**20)] * 200])
    with pytest.raises(BadInput, match=rf"bomb\.npz .*{member} inflates to \d+ bytes"):
        Case.load(Path("bomb.npz"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 20_000 + "a = 1", "more than 8 dotted parts"),
        ('"a" . ' * 20_000 + "'a' = 1", "more than 8 dotted parts"),
        (f"[{'a.' * 20_000}a]", "more than 8 dotted parts"),
        ("".join(f"{at}.a.a.a.a.a.a=1\n" for at in range(50_000)), "more than 1000 tables"),
        ("x={" + ",".join(f"{at}.a.a.a.a.a.a=1" for at in range(50_000)) + "}", "1000 tables"),
        ("a = " + "[" * 200_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_toml_file_that_would_take_gigabytes(sassgate, text, cause):
    Path("k.toml").write_text(text)
    done = sassgate("verify", "k.toml")
    assert (done.returncode, done.stderr[:17], cause in done.stderr) == (
        2,
        "sassgate: k.toml:",
        True,
    )


@pytest.mark.parametrize(
    "path",
    sampled(sorted((STORED / "1").glob("*.npz")), 2, "odd headers"),
    ids=lambda path: path.name,
)
def test_any_odd_value_in_a_failures_header_is_refused_or_replayed(sassgate, path):
    arrays = dict(np.load(path))
    header, refusals = json.loads(arrays["header"].tobytes()), []
    header["optional"] = {"source_lines": [[0, "k.cu", 1]], "max_threads": 1024, "local_bytes": 16}
    for container, key in places(header):
        own = container[key]
        for container[key] in (None, -1, 0, 1.0, 2**40, "x", [7]):
            np.savez(
                "odd.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "u1")}
            )
            try:
                COMMAND(["replay", "odd.npz"], standalone_mode=False)
            except BadInput as error:
                refusals.append(str(error))
        container[key] = own
    assert refusals
    assert [each for each in refusals if "odd.npz" not in each] == []
