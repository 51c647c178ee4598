"""The JUnit, Markdown and HTML views, and what the recorder keeps for them."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import reference_kernels as rk
from conformance import KernelFault, verify
from conformance.judge.failures import HazardsFound, details_of, wrong_map
from encoder import assemble, disassemble, find_hazards
from encoder.arch import ARCHS
from encoder.lowering import lower
from reports.bundle import Bundle
from reports.history import History
from reports.mutation import MutantResult, MutationResults
from reports.perf import Timing, Timings, Verdict
from reports.results import Result, Results
from reports.views import html, junit, markdown
from strategies.data import make_arguments

MARKUP = '</svg></pre><img src=x>"&amp;|`*b*` [a](b) $\\x{$ @team #1 www.example.com ]]>'
HOSTILE = f"{MARKUP}\n```\n# <script>x</script>\x00\x1b\ud800\uffff\u202e"
NOTHING = Bundle(None, None, None, History([], []))
EMPTY_PARTS = Bundle(
    Results("quick", []), MutationResults(0, {}, []), Timings([], {}), History([], [])
)
VIEWS = pytest.mark.parametrize("view", [junit, markdown, html], ids=lambda view: view.__name__)


def of_results(*results):
    return replace(NOTHING, results=Results("quick", [*results]))


def gpu(name="H100", stand_in=False):
    reading = {"sm_clock_mhz": 1900, "max_sm_clock_mhz": 1980, "throttle_reasons": [name]}
    facts = {"name": name, "arch": "sm_90", "driver": "13.0", "stand_in": stand_in}
    return facts | {"telemetry": reading}


def saying(text):
    """A bundle with `text` in every field that a user can reach."""
    machine = gpu(text)
    failure = {
        "kernel": text,
        "launch": text,
        "inputs": [{"name": text, "type": text, "values": text}],
        "listing": [{"index": 3, "control": text, "text": text, "mark": "fault", "remark": text}],
        "wrong": wrong_map(text, np.eye(4, dtype=bool)),
    }
    plain = Result(text, text, text, "passed", 1, text, [text], 0.5, "native", machine)
    results = [
        replace(plain, digests={text: text}),
        replace(plain, outcome="failed", failure=failure),
        replace(plain, outcome="not run", gate="other"),
    ]
    mutants = [MutantResult(text, text, 1, text, fate, text) for fate in ("killed", "survived")]
    timing = Timing(text, text, "ptx", machine, text, [1.0] * 9, {text: [2.0] * 9}, {text: text})
    timing = replace(timing, telemetry=[machine["telemetry"]], commit=text[-7:] + text)
    return Bundle(
        Results(text, results),
        MutationResults(2, {}, mutants),
        Timings([timing], {text: Verdict("inconclusive", text)}),
        History([timing, timing], [3]),
    )


@VIEWS
@pytest.mark.parametrize("bundle", [NOTHING, EMPTY_PARTS], ids=["missing", "empty"])
def test_nothing_is_no_pass(view, bundle):
    assert re.search("NOT RUN|<skipped", view.render(bundle))


@VIEWS
def test_a_stand_in_is_no_gpu_and_ptx_is_not_native(view):
    result = Result("t", "s", "numerics", "passed", route="ptx", gpu=gpu(stand_in=True))
    text = view.render(of_results(result))
    assert "as PTX on a stand-in, NOT a GPU" in text
    assert "H100" not in text.replace("throttled: H100", "")
    assert "native" not in text


def test_a_cell_passes_only_if_all_its_own_tests_ran():
    passed = Result("t", "scatter", "numerics", "passed", arch="sm_90")
    unrun = replace(passed, outcome="not run", reason="no nvdisasm")
    text = markdown.render(of_results(passed, unrun, replace(passed, arch="sm_121")))
    cells = re.findall(r"Gates: (sm_\d+).*?\| scatter \| (.*?) \|", text, re.DOTALL)
    assert cells == [("sm_90", "*not run*"), ("sm_121", "pass")]
    assert "**Not run (1):** no nvdisasm" in text


def test_a_wrong_answer_is_not_shown_within_its_bound():
    passed, failed, _ = saying("s").results.results
    assert "| s | sm_90, native on s | 0.5 |" in markdown.render(of_results(passed))
    assert "| s | sm_90, native on s | **over** |" in markdown.render(of_results(failed, passed))


def test_junit_counts_and_keeps_hostile_text():
    root = ElementTree.fromstring(junit.render(saying(HOSTILE)).encode())
    assert [root.get(name) for name in ("tests", "failures", "skipped")] == ["5", "2", "2"]
    failure = root.find(".//failure")
    assert failure.get("message") == MARKUP
    assert failure.text.endswith(r"</script>\x00\x1b\ud800\uffff\u202e")


def test_markdown_keeps_hostile_text_as_text():
    def parsed(text):
        parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        return parser.render(markdown.render(saying(text)).encode().decode())

    page = parsed(HOSTILE)
    assert re.findall(r"</?\w+", page) == re.findall(r"</?\w+", parsed("harmless"))
    prose = unescape(re.sub(r"<pre>.*?</pre>", "", page, flags=re.DOTALL))
    assert not re.search(r"@team|#1|www\.", prose)
    assert f"<td>{MARKUP}" in prose.replace("\u200b", "")


def test_markdown_fits_a_comment_and_says_what_was_cut():
    failures = [Result(f"t{at}", "s", "g", "failed", reason="é" * 5000) for at in range(99)]
    text = markdown.render(of_results(*failures))
    assert len(text.encode()) <= 65_536
    assert f"{99 - text.count('### Failed')} of 99 failures" in text
    assert text.count("```") == 2 * text.count("### Failed") > 0
    assert "| s | **FAIL** |" in text


PROBE = """<iframe src="report.html" width="360" height="700"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((each) => each.textContent.trim());
  document.querySelector("pre").textContent = JSON.stringify({
    verdict: texts("h1")[0],
    sections: all("section").map((each) => each.id),
    foreign: all("script, img, iframe, link, object, [src], a:not([href^='#'])").length,
    dead_links: all("a").filter((each) => !page.querySelector(each.hash)).length,
    cells: texts(".grid td"),
    subjects: texts(".grid tbody th"),
    marked: texts(".listing .fault td"),
    plot_labels: texts(".plots text"),
    plot_ink: [...new Set(all(".plots text").map((each) => getComputedStyle(each).fill))],
    muted: getComputedStyle(page.querySelector(".muted")).color,
    map_width: page.querySelector(".map path").getBBox().width,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


def test_the_page_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    (tmp_path / "report.html").write_text(html.render(saying(HOSTILE)), encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    command = [chromium, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command.append((tmp_path / "probe.html").as_uri())
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    seen = json.loads(unescape(re.search("<pre>(.*?)</pre>", dom)[1]))

    assert seen["verdict"] == "sassgate FAILED"
    assert " ".join(seen["sections"]) == (
        "failures gates not-run errors mutation speed history telemetry digests notes"
    )
    assert (seen["foreign"], seen["dead_links"], seen["overflow"]) == (0, 0, 0)
    assert seen["cells"] == ["FAIL", "not run"]
    assert seen["subjects"][0].startswith(MARKUP)
    assert (seen["marked"][0], seen["marked"][2].splitlines()[0]) == ("0030", MARKUP)
    assert any(label.startswith(MARKUP[:40]) for label in seen["plot_labels"])
    assert seen["plot_ink"] == [seen["muted"]]
    assert seen["map_width"] == 4


def test_plots_do_not_read_text_as_mathematics():
    assert r">$\frac{$: 2</text>" in html.render(saying(r"$\frac{$"))


def test_a_page_without_plots_does_not_import_matplotlib():
    probe = (
        "import sys; from reports.views import html; from reports.bundle import Bundle, History\n"
        "html.render(Bundle(None, None, None, History([], []))); print('matplotlib' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"


def test_a_lone_wrong_element_survives_scaling_down():
    wrong = np.zeros((1000, 4097), bool)
    wrong[:16, :65] = wrong[-1, -1] = True
    scaled = wrong_map("output", wrong)
    cells = "".join(scaled["cells"])
    assert (scaled["cell"], scaled["count"]) == ([16, 65], 16 * 65 + 1)
    assert (cells[0], {*cells[1:-1]}, cells[-1]) == ("#", {"."}, "+")
    assert len(cells) <= 64 * 64


def marked(failure):
    return [(each["mark"], each["text"]) for each in failure["listing"] if each["mark"]]


def test_a_finding_is_shown_in_windows_around_its_lines():
    code = assemble(
        "[B------:R-:W0:Y:S02] LDG.E R0, [R2]\n" + "NOP\n" * 40 + "FADD R1, R0, R0\nEXIT"
    )
    failure = details_of(HazardsFound(code, find_hazards(code)))
    assert marked(failure) == [("related", "LDG.E R0, [R2]"), ("fault", "FADD R1, R0, R0")]
    assert [each["index"] for each in failure["listing"]] == [*range(5), *range(37, 43)]


@pytest.mark.parametrize("arch", [None, "sm_121"])
def test_a_race_is_marked_in_the_code_that_ran(arch):
    kernel = rk.build_matmul(32, 32, 32)
    kernel = replace(kernel, image=assemble(re.sub("BAR[^;]*", "NOP ", disassemble(kernel.image))))
    with pytest.raises(KernelFault, match="race") as caught:
        verify(kernel, *make_arguments(kernel.contract, "normal"), arch=arch)
    failure = details_of(caught.value)
    ran = (lower(kernel, arch) if arch else kernel).instructions
    assert dict(marked(failure)) == {
        "fault": str(ran[caught.value.instruction]),
        "related": str(ran[caught.value.related]),
    }


def test_a_hazard_is_marked_with_its_cause():
    code = "[B------:R-:W0:Y:S02] LDG.E R0, [R2]\nFADD R1, R0, R0\nEXIT"
    kernel = replace(rk.build_scatter(1, 1), image=assemble(code))
    with pytest.raises(KernelFault, match="hazard") as caught:
        verify(kernel, *make_arguments(kernel.contract, "normal"), arch="sm_90")
    assert marked(details_of(caught.value)) == [
        ("related", "LDG.E R0, [R2]"),
        ("fault", "FADD R1, R0, R0"),
    ]


def test_a_run_records_what_the_views_need(sassgate, plant, monkeypatch):
    monkeypatch.delenv("SASSGATE_MATRIX")
    plant("reference_kernels/update/build.py", '["momentum"], momentum)', '["momentum"], rate)')
    chosen = "update and not tuned and (keeps_its_contract or frozen_one or valid_cubin)"
    assert sassgate("check", "-k", chosen, "-j", 1, "--profile", "seeded").returncode == 1
    results = Results.load(Path("sassgate-out/results.json"))
    assert [platform.arch for platform in results.grid()] == [*ARCHS]
    assert [len(each.digests) for each in results.results if each.gate != "digest"] == [0] * 7
    assert [len(sha) for each in results.results for sha in each.digests.values()] == [64] * 3

    (failure,) = (each.failure for each in results.results if each.gate == "numerics")
    assert (failure["wrong"]["buffer"], failure["wrong"]["cells"]) == ("momentum", ["#"])
    assert failure["inputs"][0]["name"] == "parameters"
