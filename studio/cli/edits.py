"""`nadir edits`."""

from typing import Annotated

from typer import Argument, Option

from backends.common.errors import NadirError
from studio.cli.terminal import working
from studio.common.words import counted


def edits(
    dataset: Annotated[str, Argument(help="A dataset's path, or its name in the library.")],
    keep: Annotated[bool, Option("--keep", help="Let the edits stand.")] = False,
    use_files: Annotated[
        bool, Option("--use-files", help="Go by the files. The edits stay in the history.")
    ] = False,
    image: Annotated[
        list[str] | None, Option(metavar="NAME", help="Choose only for this image. Repeatable.")
    ] = None,
) -> None:
    """List the edited images whose files were changed outside Nadir, and choose for them."""
    from studio.annotation import editing
    from studio.workspace.datasets import open_dataset, overlay_of

    if keep and use_files:
        raise NadirError("Give either --keep or --use-files.")
    with working():
        opened = open_dataset(dataset)
    missing = overlay_of(opened).missing_images()
    changes = opened.outdated | {path: f"{path} was edited, and is missing." for path in missing}
    names = list(dict.fromkeys(image or sorted(changes)))
    if stranger := next((name for name in names if name not in changes), None):
        raise NadirError(f"No edit of {stranger} hides a change; leave out --image to list those.")
    if not names:
        print(f"No edit of {opened.name} hides a change to its files.")
    elif keep:
        kept = [editing.keep_edit(opened, name) for name in names if name not in missing]
        print(f"The edits of {counted(len(kept), 'image')} stand.")
    elif use_files:
        for name in names:
            editing.use_files(opened, missing.get(name) or opened.sample(name).id)
        print(f"The edits of {counted(len(names), 'image')} are set aside, in the history.")
    else:
        print(*(changes[name] for name in names), sep="\n")
        print("Add --keep to let the edits stand, or --use-files to go by the files.")
