"""Whatever happens between runs, nothing irreproducible is lost, and a rerun equals a fresh run."""

import os
import re
import shutil
import tempfile
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from saliency_cli.batch.job import Job, Request
from saliency_cli.batch.run import format_plan, run_job
from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import load_config
from tests.helpers.workers import disable_workers

NAMES = st.sampled_from(["A/a.jpg", "A/a.png", "A/a-1.jpg", "A/sub/b.jpg", "B/a.jpg", "B/b.jpg"])
INPUTS = st.sampled_from(["A", "B", "AB", "BA"])
SIZES = st.sampled_from([[], ["9x9", "8x8"], ["9x9", "7x7"], ["8x8", "9x9"]])


def render_fake_outputs(job, _model, task, _tag):
    """An image is a line of text. It has one to three objects, whose outputs quote their origin."""
    source = Path(task.image_path).read_bytes()
    hint = int(task.origin.hint.boxes[0][2]) if task.origin.hint.boxes else 0
    extract = job.config.extract
    content = b"\x89PNG".ljust(33) + b"%s hint %d at %d IEND" % (source, hint, extract.quality)
    object_numbers = range(1, 2 + int(source[6:]) % 3)
    return {suffix: content for n in object_numbers for suffix in extract.list_suffixes(n)}, {}


@pytest.fixture(autouse=True)
def fake_pipeline(monkeypatch):
    disable_workers(monkeypatch)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr("saliency_cli.io.run_record._get_versions", dict)
    monkeypatch.setattr("saliency_cli.batch.execute.render_outputs", render_fake_outputs)
    for module in ("execute", "run"):
        monkeypatch.setattr(f"saliency_cli.batch.{module}.load_models", lambda _: None)
    monkeypatch.setattr(Job, "list_dependency_files", lambda _: [])


class Origin(NamedTuple):
    source: bytes
    hint: int

    @classmethod
    def from_output(cls, content):
        source, hint = re.search(rb"(image \d+) hint (\d+)", content).groups()
        return cls(source, int(hint))


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        self.serial_numbers = count(10)
        self.tree = self.create_tree()
        self.images, self.retouched, self.hints = {}, {}, {}
        self.settings = {"extract.objects": "each"}

    def create_tree(self):
        tree = self.base / str(next(self.serial_numbers))
        for directory in ("A/sub", "B"):
            (tree / directory).mkdir(parents=True)
        return tree

    def read_outputs(self, name="out", with_backups=False):
        directory = self.tree / name
        files = {str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*.png")}
        return {name: files[name] for name in files if with_backups or not name.startswith(".")}

    def create_call(self, inputs, out="out", overwrite=False):
        hints_file = self.tree / "hints.csv"
        rows = [f"{name},2,2,{n},{n}" if n else f"{name},,,," for name, n in self.hints.items()]
        hints_file.write_text("\n".join(rows))
        config = load_config(None, self.settings | ({"input.hints": hints_file} if rows else {}))
        paths = [self.tree / name for name in inputs if any(n[0] == name for n in self.images)]
        return Job("extract", config), Request(paths, self.tree / out, Runner(), overwrite)

    def run_extract(self, inputs, **options):
        return list(run_job(*self.create_call(inputs, **options)))

    def write_image(self, name, content):
        (self.tree / name).write_bytes(content)
        self.images[name] = content

    @initialize(names=st.sets(NAMES, min_size=2), inputs=INPUTS)
    def start_history(self, names, inputs):
        for name in sorted(names):
            self.add_or_edit_image(name)
        self.run_extract(inputs)

    @rule(name=NAMES)
    def add_or_edit_image(self, name):
        self.write_image(name, b"image %d" % next(self.serial_numbers))

    @rule(directory=st.sampled_from("AB"))
    def swap_card(self, directory):
        for name in [name for name in self.images if name[0] == directory]:
            self.add_or_edit_image(name)

    @precondition(lambda self: len(self.images) > 1)
    @rule(index=st.integers(0, 5), new_name=st.none() | NAMES)
    def delete_or_rename_image(self, index, new_name):
        name = sorted(self.images)[index % len(self.images)]
        (self.tree / name).unlink()
        content = self.images.pop(name)
        if new_name:
            self.write_image(new_name, content)

    @rule(index=st.integers(0, 11), deletes=st.booleans())
    def retouch_or_delete_output(self, index, deletes):
        if outputs := self.read_outputs():
            name = sorted(outputs)[index % len(outputs)]
            self.retouched.pop(name, None)
            (self.tree / "out" / name).unlink()
            if not deletes:
                self.retouched[name] = outputs[name].replace(b" at ", b" AT ")
                (self.tree / "out" / name).write_bytes(self.retouched[name])

    @rule(quality=st.sampled_from([50, 60]), sizes=SIZES)
    def change_settings(self, quality, sizes):
        self.settings |= {"extract.quality": quality, "extract.size": sizes}

    @rule(index=st.integers(0, 5), removes=st.booleans(), inputs=INPUTS)
    def edit_hint_and_rerun(self, index, removes, inputs):
        name = sorted(self.images)[index % len(self.images)]
        self.hints[name] = 0 if removes else next(self.serial_numbers)
        self.rerun_extract(inputs, None)

    @rule()
    def drop_hints_file(self):
        self.hints = {}

    @rule()
    def move_tree(self):
        self.tree = self.tree.rename(self.base / str(next(self.serial_numbers)))

    @rule()
    def move_output_directory_alone(self):
        old_tree, self.tree = self.tree, self.create_tree()
        (old_tree / "out").mkdir(exist_ok=True)
        (old_tree / "out").rename(self.tree / "out")
        for name in self.images:
            self.add_or_edit_image(name)

    @rule(inputs=INPUTS, rename_count=st.none() | st.integers(0, 8))
    def rerun_extract(self, inputs, rename_count):
        before = self.read_outputs(with_backups=True)
        plan = [line.split("\t") for line in format_plan(*self.create_call(inputs))]
        if rename_count is None:
            self.run_extract(inputs)
        elif child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        else:
            self.run_until_killed(inputs, rename_count)
        after = self.read_outputs(with_backups=True)
        sources = {content: name for name, content in self.images.items() if name[0] in inputs}
        planned_removals = {path for action, _, path in plan if action in ("delete", "move")}
        for name, content in before.items():
            if after.get(name) == content:
                continue
            assert name in after or str(self.tree / "out" / name) in planned_removals
            origin = Origin.from_output(content)
            origins = set(map(Origin.from_output, after.values()))
            hint = self.hints.get(sources.get(origin.source))
            is_reproducible = origin.source in sources and (
                origin.hint in (0, hint) or origin in origins
            )
            assert is_reproducible or content in after.values()
            if origin.hint and origin.source in sources and hint is None and name in after:
                assert Origin.from_output(after[name]).hint or content in after.values()

    def run_until_killed(self, inputs, rename_count):
        """Exit with no cleanup, as on SIGKILL, after `rename_count` renames."""
        calls, replace = count(), os.replace
        os.replace = lambda *paths: os._exit(0) if next(calls) == rename_count else replace(*paths)
        try:
            self.run_extract(inputs)
            os._exit(0)
        finally:
            os._exit(1)

    @invariant()
    def check_inputs_and_edits(self):
        assert all((self.tree / name).read_bytes() == data for name, data in self.images.items())
        assert self.retouched.items() <= self.read_outputs().items()

    def teardown(self):
        if self.images:
            fresh_lines = self.run_extract("AB", out="fresh")
            lines = self.run_extract("AB", overwrite=True)
            fresh, outputs = self.read_outputs("fresh"), self.read_outputs()
            expected = {line["image"]: [fresh[n] for n in line["outputs"]] for line in fresh_lines}
            assert {
                line["image"]: [outputs[n] for n in line["outputs"]] for line in lines
            } == expected
            assert {line["outcome"] for line in self.run_extract("AB")} == {"skipped"}
        shutil.rmtree(self.base)


TestHistories = History.TestCase
TestHistories.settings = settings(max_examples=50, stateful_step_count=25, phases=[Phase.generate])
