"""A folder of detection results, in which Nadir replaces only what its own record lists."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from backends.common.errors import NadirError
from backends.common.files import content_hash, replace_path
from studio.formats.record import (
    FILE,
    PER_IMAGE_FORMATS,
    Record,
    VideoRecord,
    read_record,
    write_record,
)
from studio.workspace.home import home

WRITING_SECONDS = 60
"""A result that is this much newer than its record has been edited. Previews may take longer."""


class OutputFolder:
    """Results are written to a draft folder, checked against the record, and then moved in."""

    def __init__(self, path: Path, run: Record, inputs: Iterable[Path]):
        """`run` describes this detection, and lists no images or files yet."""
        if path.is_file():
            raise NadirError(f"{path} is a file; give a folder for the results.")
        self.path = path
        self.run = run
        self.inputs = list(inputs)

    def check_images(self, images: Collection[str], files: Iterable[str]) -> None:
        """Refuse to write these images' results if anything would be lost or misattributed."""
        earlier = self._record()
        if set(earlier.images).difference(images) and not self._extends(earlier):
            raise NadirError(f"{self.path} holds another run's results; choose another folder.")
        self._check({*files, *self._superseded(earlier)}, earlier.image_files, earlier)

    def check_video(self, source: str, files: Iterable[str]) -> None:
        earlier = self._record()
        own = {file for video in earlier.videos if video.source == source for file in video.files}
        self._check({*files, *own}, own, earlier)

    def publish_images(self, draft: Path, done: Record, images: Collection[str]) -> list[str]:
        """Move in the results for `images` that `done` describes, and return any notes."""
        files = files_in(draft)
        with self._lock():
            self.check_images(images, files)
            earlier = self._record()
            if superseded := self._superseded(earlier):
                self._remove(superseded, earlier)
            elif self._extends(earlier):
                done = _combined(earlier, done)
            # Adding other images to an interrupted run does not finish it.
            whole = all(name in files or (self.path / name).exists() for name in done.predictions)
            done = done.model_copy(update={"videos": earlier.videos, "complete": whole})
            during = done.model_copy(update={"complete": False})
            self._publish(draft, superseded, earlier, during, done)
        if superseded:
            return [f"These results replace those of an earlier run, {earlier.name}."]
        return []

    def publish_video(self, draft: Path, source: str, confidence: float, complete: bool) -> None:
        """Move in a video's files. A part replaces an earlier part, but never a whole result."""
        video = VideoRecord(
            source=source,
            name=self.run.name,
            settings=self.run.settings,
            confidence=confidence,
            complete=complete,
            files=files_in(draft),
        )
        with self._lock():
            self.check_video(source, video.files)
            earlier = self._record()
            old = [v for v in earlier.videos if v.source == source and (complete or not v.complete)]
            kept = [each for each in earlier.videos if each not in old]
            during = earlier.model_copy(update={"videos": [*earlier.videos, video]})
            done = earlier.model_copy(update={"videos": [*kept, video]})
            self._publish(draft, {file for v in old for file in v.files}, earlier, during, done)

    def _publish(
        self, draft: Path, superseded: set[str], earlier: Record, during: Record, done: Record
    ) -> None:
        """Move a draft's files in. Wherever a kill falls, the record lists each file of ours."""
        new = {name: content_hash(draft / name) for name in files_in(draft)}
        touched = superseded | new.keys()
        untouched = {name: known for name, known in earlier.hashes.items() if name not in touched}
        files = {*earlier.files, *new}
        self._write(during, files, untouched)
        for name in superseded - new.keys():
            (self.path / name).unlink(missing_ok=True)
            files.remove(name)
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            replace_path(draft / name, self.path / name)
        self._write(done, files, untouched | new)

    def _remove(self, files: set[str], earlier: Record) -> None:
        """Remove a run's files while the record still names that run."""
        write_record(earlier.model_copy(update={"complete": False}), self.path)
        for name in files:
            (self.path / name).unlink(missing_ok=True)

    def _check(self, files: set[str], own: set[str], earlier: Record) -> None:
        for name in sorted(files):
            if not (file := self.path / name).exists():
                continue
            if name not in own or file.resolve() in self._resolved_inputs:
                raise NadirError(
                    f"The results would replace {name} in {self.path}; choose another folder."
                )
            if self._is_changed(name, earlier):
                raise NadirError(
                    f"The results would replace {name} in {self.path}, which has been changed "
                    "since Nadir wrote it; move it away or choose another folder."
                )

    def _is_changed(self, name: str, earlier: Record) -> bool:
        file = self.path / name
        if name in earlier.hashes:
            return content_hash(file) != earlier.hashes[name]
        # A record of version 1 has no hashes.
        is_later = file.stat().st_mtime > (self.path / FILE).stat().st_mtime + WRITING_SECONDS
        return is_later and not earlier.settings.model_key and file.suffix != ".jpg"

    def _is_same_run(self, earlier: Record) -> bool:
        if not earlier.settings.model_key:
            return earlier.card == self.run.card and not self.run.settings.left_out
        return (earlier.settings, earlier.card.classes) == (
            self.run.settings,
            self.run.card.classes,
        )

    def _extends(self, earlier: Record) -> bool:
        """Tell whether the new files can stand beside the earlier ones, as one result."""
        side_by_side = earlier.format == self.run.format and earlier.format in PER_IMAGE_FORMATS
        return side_by_side and self._is_same_run(earlier)

    def _superseded(self, earlier: Record) -> set[str]:
        """Return the files that must go, lest they be taken for this run's."""
        return set() if self._is_same_run(earlier) else earlier.image_files

    def _record(self) -> Record:
        return read_record(self.path) or self.run

    def _write(self, record: Record, files: set[str], hashes: dict[str, str]) -> None:
        write_record(
            record.model_copy(update={"files": sorted(files), "hashes": hashes}), self.path
        )

    def _lock(self) -> FileLock:
        """Keep two commands that share the folder from losing each other's entries."""
        name = hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:16]
        (locks := home() / "cache" / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(locks / name)

    @cached_property
    def _resolved_inputs(self) -> set[Path]:
        return {path.resolve() for path in self.inputs}


def files_in(folder: Path) -> list[str]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _combined(earlier: Record, later: Record) -> Record:
    images = dict.fromkeys([*earlier.images, *later.images])
    failed = earlier.failed | later.failed
    return later.model_copy(
        update={
            "images": list(images),
            "scales": earlier.scales | later.scales,
            "failed": {name: reason for name, reason in failed.items() if name not in images},
            "predictions": sorted({*earlier.predictions, *later.predictions}),
        }
    )
