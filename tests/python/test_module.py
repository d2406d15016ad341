"""Tests of the installed Python module: python -m unittest discover tests/python"""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import streamrun

FRAMEWORK = "Map-Reduce Framework"
FLOW = """
[params]
output = "out"

[jobs.count]
input = "words"
mapper = "bundled:split"
reducer = "bundled:sum"

[jobs.top]
input = "${jobs.count}"
output = "${output}"
mapper = "${filter}"
"""


class Module(unittest.TestCase):
    def setUp(self) -> None:
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        state = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(mock.patch.dict(os.environ, XDG_CACHE_HOME=state, XDG_STATE_HOME=state))
        self.stderr = stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.callback(os.chdir, os.getcwd())
        os.chdir(self.folder)
        Path("words").write_text("b a\nb\n")
        Path("flow.toml").write_text(FLOW)

    def test_a_job_gives_its_output_and_counters(self) -> None:
        result = streamrun.run(input="words", mapper="bundled:split", reducer="bundled:sum", output="out")
        self.assertEqual(result.output, str(self.folder / "out"))
        self.assertEqual(Path("out/part-00000").read_text(), "a\t1\nb\t2\n")
        self.assertEqual(result.counters[FRAMEWORK]["Map output records"], 3)

    def test_each_kind_of_value_reaches_its_flag(self) -> None:
        Path("-more").write_text("c\n")
        Path("out").mkdir()
        streamrun.run(
            input=(Path(name) for name in ["words", "-more"]),
            mapper=["tr a-z A-Z", "sh -c 'cat; printenv my_flag TEXT'"],
            output=Path("out"),
            numReduceTasks=0,
            D={"my.flag": True},
            cmdenv={"TEXT": "-a=b $c"},
            outputformat="lines",
            overwrite=True,
            parallel="reduce",
            bisect=False,
            keep=None,
        )
        self.assertEqual(Path("out/part-00000").read_text(), "C\ntrue\n-a=b $c\n")
        self.assertEqual(Path("out/part-00001").read_text(), "B A\nB\ntrue\n-a=b $c\n")

    def test_a_failure_carries_its_fields(self) -> None:
        Path("picky").write_text('while read w; do [ "$w" != b ] || { echo no b >&2; exit 3; }; done')
        with self.assertRaises(streamrun.JobError) as caught:
            streamrun.run(input="words", mapper="sh picky", output="out", bisect=True)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.stage, error.command, error.exit_status), ("mapper", "sh picky", 3))
        self.assertEqual((error.input, error.stderr), ("words, bytes 0 to 6", ["no b"]))
        self.assertEqual((error.culprits, error.reproduction), (["words:2: b"], r"printf 'b\n' | sh picky"))
        self.assertIn("mapper failed with exit status 3", str(error))
        self.assertIn("no b\n", self.stderr.getvalue())

    def test_refusals_raise_with_their_cause(self) -> None:
        with self.assertRaisesRegex(streamrun.JobError, "did you mean '-combiner'"):
            streamrun.run(input="words", mapper="cat", combinr="cat")
        with self.assertRaisesRegex(streamrun.JobError, "missing"):
            streamrun.run(input="missing", mapper="cat")
        with self.assertRaisesRegex(streamrun.JobError, "input is empty"):
            streamrun.run(input=self.folder.glob("*.log"), mapper="cat", output="out")
        with self.assertRaisesRegex(streamrun.JobError, "gone.toml"):
            streamrun.flow("gone.toml")

    def test_a_flow_gives_each_jobs_result_even_when_it_is_up_to_date(self) -> None:
        for _ in range(2):
            results = streamrun.flow(D={"filter": "cat", "output": "top"}, resume=True)
            outputs = {name: result.output for name, result in results.items()}
            self.assertEqual(outputs, {"count": None, "top": str(self.folder / "top")})
            self.assertEqual(results["top"].counters[FRAMEWORK]["Map input records"], 2)
        self.assertIn("up to date", self.stderr.getvalue())

    def test_a_flows_failure_names_its_job(self) -> None:
        with self.assertRaises(streamrun.JobError) as caught:
            streamrun.flow(self.folder / "flow.toml", D={"filter": "false"})
        self.assertEqual((caught.exception.job, caught.exception.exit_status), ("top", 1))

    def test_an_interrupt_stops_the_job(self) -> None:
        with mock.patch("sys.stderr") as stderr, self.assertRaises(KeyboardInterrupt):
            stderr.write.side_effect = KeyboardInterrupt
            streamrun.run(input="words", mapper="sh -c 'echo >&2; sleep 600'", output="out")
        self.assertEqual(sorted(os.listdir()), ["flow.toml", "words"])
