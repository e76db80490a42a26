"""Every answer holds what really happened in a simulated pipeline, and whatever else it holds is marked uncertain.

SIMULATED_PIPELINES sets how many are run with each mix of troubles. A failure prints a history that is cut down
to the steps that it needs.
"""

import json
import os
import random
from contextlib import closing

import pytest

from provtrace.graph.versions import accesses
from provtrace.store import open_store
from tests.graphs import library, record
from tests.simulator import TROUBLES, Step, World, delivered, iso, random_pipeline

MIXES = {"calm": (), **{trouble: (trouble,) for trouble in TROUBLES}, "every trouble": TROUBLES}


@pytest.mark.parametrize("mix", MIXES)
def test_answers_hold_the_truth_and_mark_all_else_uncertain(empty_store, mix, monkeypatch):
    def fault_in(steps, seed):
        world, rng = World(steps), random.Random(seed)
        with closing(open_store(empty_store())) as store:
            for batch in delivered(rng, world.messages()):
                record(store, *batch)
            try:
                Examination(library(store), world, is_calm=mix == "calm").run(rng)
            except AssertionError as fault:
                return fault
        return None

    usual = 20 if empty_store().startswith("sqlite") else 1
    for number in range(int(os.environ.get("SIMULATED_PIPELINES", usual))):
        seed = f"{mix} {number}"
        # Every other one is longer, and its tables are searched a stretch at a time as long histories are.
        is_long = number % 2 == 0
        monkeypatch.setattr(accesses, "PAGE", 1 if is_long else 8)
        monkeypatch.setattr(accesses, "_STEPS_WORTH_A_SEARCH", 0 if is_long else 64)
        steps = random_pipeline(random.Random(seed), 12 if is_long else 6, MIXES[mix])
        if fault_in(steps, seed):
            for step in reversed(steps):
                if (fewer := [each for each in steps if each != step]) and fault_in(fewer, seed):
                    steps = fewer
            history = "\n".join(map(json.dumps, World(steps).told()))
            pytest.fail(f"Seed {seed!r}: {fault_in(steps, seed)}\n{history}", pytrace=False)


def runs_in(*values):
    return {each.run for value in values for each in value if isinstance(each, Step)}


def certainty(nodes, key=lambda node: node.id):
    """Whether each is certain. An id that is listed for several versions is, if any of them is."""
    found = {}
    for node in nodes:
        found[key(node)] = found.get(key(node), False) or not node.uncertain
    return found


def ref(entity):
    return entity.version.ref if entity.version else entity.id


def is_attempt(entity):
    return bool(entity.version and entity.version.is_attempt)


class Examination:
    """Asks about everything in one world."""

    def __init__(self, lab, world, is_calm):
        self.lab, self.world, self.is_calm = lab, world, is_calm
        self.runs = sorted(runs_in(world.steps))
        self.tables = sorted({write.table for step in world.steps for write in step.writes})
        self.versions = [version for table in self.tables for version in world.versions[table]]

    def run(self, rng):
        refs = {}
        for table in self.tables:
            refs |= self.check_versions(table)
            self.check_table(table)
        self.check_the_past(rng)
        self.check_both_ways(refs)
        for run in self.runs:
            self.check_upstream_of_run(run)
        self.check_recall(rng.choice(self.runs))

    def judge(self, question, found, truth, also_true=frozenset()):
        """`found` must hold all of `truth`. Of the rest, only what is `also_true` may be certain."""
        certain = {each for each, is_certain in found.items() if is_certain}
        assert not (lost := truth - found.keys()), f"{question} leaves out {sorted(lost)}"
        assert not (false := certain - truth - also_true), f"{question} is certain of {sorted(false)}"
        if self.is_calm:
            assert not (doubted := found.keys() - certain), f"{question} needlessly doubts {sorted(doubted)}"

    def judge_dependents(self, question, activities, causes, start=None):
        """A run depends on what it read. One that only appended to it may be listed too."""
        seen = self.world.seen
        readers = {step.run for step in seen if any(causes & value for value in seen[step].values())}
        writers = {version.step.run for version in self.versions if causes & version.value}
        self.judge(question, certainty(activities), readers - {start}, writers | {start})

    def steps_of(self, run):
        return {step for step in self.world.steps if step.run == run}

    def check_versions(self, table):
        """Returns the real version behind each ref, wherever it can be told which that is."""
        question, real = f"versions({table})", self.world.versions[table][::-1]
        listed = [each for each in self.lab.versions(table).versions if each.activity]
        made = [each for each in listed if not is_attempt(each.entity)]
        writers = [step for step in self.world.steps if any(write.table == table for write in step.writes)]
        attempts = sorted(each.activity.id for each in listed if is_attempt(each.entity))
        assert attempts == sorted(step.run for step in writers if step.outcome != "succeeded"), question

        found, expected = [each.activity.id for each in made], [version.step.run for version in real]
        if any(step.missing for step in writers):
            assert sorted(found) == sorted(expected), question
            only = {version.step.run: version for version in real if expected.count(version.step.run) == 1}
            return {ref(each.entity): only[each.activity.id] for each in made if each.activity.id in only}

        assert found == expected, question
        for each, version in zip(made, real, strict=True):
            if each.entity.version:
                assert each.entity.version.is_current == (version is real[0]), question
            if self.is_calm:
                readers = self.world.readers[version]
                assert len(runs_in(readers)) <= each.readers <= len(readers), question
        return {ref(each.entity): version for each, version in zip(made, real, strict=True)}

    def check_table(self, table):
        lab, value, versions = self.lab, self.world.standing[table], self.world.versions[table]
        self.judge_dependents(f"downstream({table})", lab.downstream(table).activities, {table})

        now = certainty(lab.upstream(table).activities)
        self.judge(f"upstream({table})", now, runs_in(value))
        ever = certainty(lab.upstream(table, all_versions=True).activities)
        truth = runs_in(*(version.value for version in versions)) | now.keys()
        self.judge(f"upstream({table}, all_versions=True)", ever, truth, set(self.runs))

        agents = certainty(each.agent for each in lab.who(table).contributors)
        self.judge(f"who({table})", agents, {each.agent for each in value if isinstance(each, Step)})
        if versions:
            recipe = lab.recipe(table)
            steps = certainty([*(step.activity for step in recipe.steps), *recipe.uncertain_runs])
            self.judge(f"recipe({table})", steps, runs_in(value))

    def check_the_past(self, rng):
        for table in self.tables:
            if versions := self.world.versions[table]:
                moment = rng.choice([each for each in self.world.past if each >= versions[0].step.end])
                as_of = iso(moment + 0.5)
                found = certainty(self.lab.upstream(table, as_of=as_of).activities)
                self.judge(
                    f"upstream({table}, as_of={as_of})", found, runs_in(self.world.past[moment][table])
                )

    def check_both_ways(self, refs):
        """A run is upstream of a version just if that version is downstream of the run, and as certainly."""
        names = {each: f"{version.table} by {version.step.run}" for each, version in refs.items()}
        upstream = {each: certainty(self.lab.upstream(each).activities) for each in refs}
        for each, version in refs.items():
            self.judge(f"upstream({names[each]})", upstream[each], runs_in(version.value))
        for run in self.runs:
            answer = self.lab.downstream(run)
            self.judge_dependents(f"downstream({run})", answer.activities, self.steps_of(run), run)
            downstream = certainty(answer.entities, ref)
            for each in refs:
                assert downstream.get(each) == upstream[each].get(run), (
                    f"downstream({run}) and upstream({names[each]}) disagree"
                )

    def check_upstream_of_run(self, run):
        steps = self.steps_of(run)
        read = runs_in(*(value for step in steps for value in self.world.seen[step].values()))
        kept = runs_in(*(version.value for version in self.versions if version.step in steps))
        self.judge(
            f"upstream({run})", certainty(self.lab.upstream(run).activities), read - {run}, kept | {run}
        )

    def check_recall(self, run):
        question, bad = f"invalidate({run})", self.steps_of(run)
        recall = self.lab.invalidate(run, "bad")
        tainted = [version for version in self.versions if bad & version.value]
        now = {table for table in self.tables if bad & self.world.standing[table]}
        affected = certainty(entity for entity in recall.affected if not is_attempt(entity))
        affected = {entity.id: False for entity in recall.affected} | affected
        assert now <= affected.keys(), f"{question} leaves out {sorted(now - affected.keys())}"

        checksums = {each.labels["checksum"] for each in self.versions if each.labels and each.step in bad}
        if any(each.labels.get("checksum") in checksums for each in self.versions if each.step not in bad):
            return  # recalled content stays recalled, though a clean run made it too
        self.judge(f"{question}.affected", affected, now)
        once = {version.table for version in tainted}
        self.judge(f"{question}.rebuilt", certainty(recall.rebuilt), once - affected.keys(), once - now)
        self.judge_dependents(f"{question}.activities", recall.activities, bad, run)
        last = [each.step for each in tainted if each is self.world.versions[each.table][-1]]
        makers = {step.run for step in last if bad & {step}.union(*self.world.seen[step].values())}
        touched = certainty(recall.activities).keys() | {run}
        self.judge(f"{question}.rerun", certainty(recall.rerun), makers, touched)

        marked = {
            table: not each.uncertain
            for table in self.tables
            if self.world.versions[table]
            for each in self.lab.show(table).recalls
        }
        self.judge(f"show after {question}", marked, {table for table in now if self.world.versions[table]})
