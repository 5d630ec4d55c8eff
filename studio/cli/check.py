"""`nadir check`."""

from studio.cli.score import Data
from studio.cli.terminal import AsJson, end_if_skipped, print_json, say, working


def check(dataset: Data, as_json: AsJson = False) -> None:
    """Find near-duplicates across splits, faulty boxes and rare classes."""
    from studio.workflows.checking import check_dataset
    from studio.workspace.datasets import open_dataset

    with working() as progress:
        findings = check_dataset(open_dataset(dataset), progress)
    if as_json:
        print_json(findings.summary)
    else:
        print("\n".join(findings.sentences))
        for note in findings.notes:
            say(note)
        if findings.tables:
            say("Add --json to list every image and box.")
    end_if_skipped(findings.skipped)
