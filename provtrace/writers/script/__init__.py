"""A recipe as a shell script that makes the result again, below the folder that it is run in."""

from collections.abc import Iterator
from pathlib import Path

from provtrace.questions.answers import Entity, Report
from provtrace.questions.procedure import Procedure
from provtrace.schema.files import PIPE_TYPE, UNRECORDED_PIPE
from provtrace.writers.script.commands import command, making_folders
from provtrace.writers.script.places import Places
from provtrace.writers.script.recorded import is_folder, listed, path_in, sha256
from provtrace.writers.script.runs import Run, runs_in
from provtrace.writers.script.shell import PLAIN_HERE, PRELUDE, quote
from provtrace.writers.script.sources import Source, bringing, choosing_folders, sources_of


class Script(Report):
    """A shell script that makes a result again."""

    text: str
    obstacles: list[str]
    """Why it stops at its first line until it is edited."""

    def __str__(self) -> str:
        return self.text


def script_for(procedure: Procedure) -> Script:
    script = _Script(procedure)
    return Script("\n".join(script.lines()) + "\n", [*script.obstacles()], remarks=procedure.remarks)


class _Script:
    def __init__(self, procedure: Procedure) -> None:
        self._recipe, self._remarks = procedure.recipe, procedure.remarks
        self._runs = runs = runs_in(procedure)
        self._numbers = {run: number for number, run in enumerate(runs, 1)}
        self._writers = {run.pipe: run for run in runs if run.pipe}
        self._originals = {each.copy: each.original for each in self._recipe.copies}
        self._read = {self._originals.get(each, each) for run in runs for each in run.needs}
        self._last_makers = {each.id: self._numbers[run] for run in runs for each in run.outputs}
        self._sources = sources_of(procedure, runs)
        paths = {source.path for own in self._sources.values() for source in own}
        self._places = Places(runs, filter(None, map(path_in, self._originals)), paths, procedure.moves)
        self._contents: dict[str, str] = {}  # what the lines so far leave at each place
        self._links: set[Path] = set()

    def obstacles(self) -> Iterator[str]:
        """Why no script can be complete."""
        for run in self._runs:
            id = run.steps[0].activity.id
            if not run.command:
                yield f"no command was recorded for {id}"
            elif run.attributes.get("staged"):
                yield f"{id} needs the files that its workflow's engine staged for it, so run that workflow again"
            elif any("***" in word for word in run.command):
                yield f"the command of {id} has a masked secret to fill in"
            elif any("\0" in word for word in run.command):
                yield f"the command of {id} has a null byte, which no argument can hold"
            lacks_writer = any(each.type == PIPE_TYPE and each not in self._writers for each in run.needs)
            if lacks_writer or UNRECORDED_PIPE in listed(run.attributes.get("notWatched")):
                yield f"{id} read from a pipe whose writer is not recorded"

    def lines(self) -> Iterator[str]:
        yield PRELUDE
        yield from (f"say {quote(remark)} >&2" for remark in self._remarks)
        yield from (f"fail {quote(f'Edit this script: {obstacle}.')}" for obstacle in self.obstacles())
        yield from self._preparing()
        for run in self._runs:
            if not (run.was_cut_off and run.pipe in self._read):  # that runs with its reader
                yield ""
                yield from self._running(run)
        if result := self._recipe.result:
            yield from self._concluding(self._originals.get(result, result))

    def _preparing(self) -> Iterator[str]:
        """Get the first source at each place, so that a missing one stops the script before any work is done."""
        places, runs = self._places, self._runs
        worked = {
            folder
            for run in runs
            if run.directory
            for folder in (run.directory, places.now(run.directory, run))
        }
        yield from (f"not_in {quote(folder)}" for folder in sorted(worked | places.folders))
        if any(places.is_in_a_script(word) for run in runs for word in run.command):
            yield PLAIN_HERE
        if self._writers:
            yield 'room "$here"/.pipes; mkdir "$here"/.pipes'
        for path in (path_in(each) for each in self._recipe.sources if is_folder(each)):
            if path and places.root_of(path) in places.folders:
                yield f"mkdir -p {places.of(path)}"
        sources = [source for run in runs for source in self._sources[run]]
        yield from dict.fromkeys(choosing_folders(places, sources))
        for source in sources:
            if places.of(source.path) not in self._contents:
                yield from self._bringing(source)

    def _running(self, run: Run) -> Iterator[str]:
        number, feeders = self._numbers[run], self._cut_off_feeders(run)
        for each in (*feeders, run):
            yield from self._setting_up(each)
        sink = f" >{self._scratch(run)}" if run.pipe else ""
        recorded = run.attributes.get("exitCode") if run.steps[0].activity.status == "failed" else None
        ending = f"ended $? {number}" + (f" {quote(recorded)}" if recorded else "")
        # With no reader in the script, one that was cut off is cut off at once.
        yield f"{self._pipeline(run)}{' | :' if run.was_cut_off else sink} || {ending}"
        if feeders:
            yield f"piped {number}"
        for entity in (entity for each in (*feeders, run) for entity in each.outputs):
            if path := path_in(entity):
                self._contents[self._places.of(path)] = entity.id
                # Runs that appended to a file together leave it as recorded only with the last of them.
                if entity in self._read and not is_folder(entity) and self._last_makers[entity.id] <= number:
                    yield f"on_the_way {self._checking(entity, path)}"

    def _setting_up(self, run: Run) -> Iterator[str]:
        places, step = self._places, run.steps[0]
        yield f"# {self._numbers[run]}. {step.activity.step_name!a}"
        yield from (f"# It ran with the {name} {text!a}" for name, text in step.environment.items())
        files = {path for each in (*run.needs, *run.outputs) if (path := path_in(each))} - run.links.keys()
        # What has since taken a link's place must not be written through it.
        for link in sorted(self._links.intersection(each for f in files for each in (f, *f.parents))):
            self._links.remove(link)
            yield f"! ours {places.of(link)} || rm -f {places.of(link)}"
        for source in self._sources[run]:
            yield from self._bringing(source)
        own = set(run.outputs)  # a command makes the copies of these itself
        for copy in (
            each for each in run.needs if each in self._originals and self._originals[each] not in own
        ):
            old, new = path_in(self._originals[copy]), path_in(copy)
            if old and new and places.of(old) != places.of(new) and self._puts(new, copy.id):
                yield f"copy {places.of(old)} {places.of(new)}"
        for link, target in run.links.items():
            if places.root_of(link) and self._puts(link, f"link {target}"):
                self._links.add(link)
                yield f"link {places.of(link)} {places.of(target)}"
        yield making_folders(places, run)

    def _bringing(self, source: Source) -> Iterator[str]:
        if self._puts(source.path, source.content):
            yield from bringing(self._places, source)

    def _puts(self, path: Path, content: str) -> bool:
        """Note what is to be at a place, and tell whether something else was."""
        place = self._places.of(path)
        is_new, self._contents[place] = self._contents.get(place) != content, content
        return is_new

    def _feeders(self, run: Run) -> list[Run]:
        """Those that wrote to its standard input, in turn."""
        writers = (self._writers[each] for each in run.needs if each in self._writers)
        return sorted(writers, key=lambda writer: str(writer.steps[0].activity.start_date))

    def _cut_off_feeders(self, run: Run) -> list[Run]:
        cut_off = (feeder for feeder in self._feeders(run) if self._is_streamed(feeder, run))
        return [each for feeder in cut_off for each in (*self._cut_off_feeders(feeder), feeder)]

    def _is_streamed(self, feeder: Run, reader: Run) -> bool:
        return feeder.was_cut_off and self._numbers[feeder] < self._numbers[reader]

    def _pipeline(self, run: Run) -> str:
        """A writer that ran to its end has left a file. One that was cut off writes to a real pipe."""
        feeds = [
            f"{self._pipeline(each)} || cut_off $?"
            if self._is_streamed(each, run)
            else f"cat {self._scratch(each)}"
            for each in self._feeders(run)
        ]
        return (f"{{ {'; '.join(feeds)}; }} | " if feeds else "") + command(self._places, run)

    def _scratch(self, writer: Run) -> str:
        return f'"$here"/.pipes/{self._numbers[writer]}'

    def _checking(self, entity: Entity, path: Path) -> str:
        return f"check {self._places.of(path)} {quote(sha256(entity.checksum))}"

    def _concluding(self, result: Entity) -> Iterator[str]:
        yield ""
        if self._writers:
            yield 'rm -r "$here"/.pipes'
        if not (path := path_in(result)):
            yield "say 'The result is no recorded file, so it is not checked.'"
            return
        if not is_folder(result):
            yield self._checking(result, path)
        yield f"say 'Made '{self._places.of(path)}"
