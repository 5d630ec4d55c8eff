"""FiftyOne's own way to load and match results, which the benchmark races against a push."""

from pathlib import Path

import fiftyone as fo
from fiftyone.utils.coco import add_coco_labels


def import_and_evaluate(labels: Path, results: Path) -> int:
    """Import COCO labels and results, match them at IoU 0.5, and return the number of boxes."""
    dataset = fo.Dataset.from_dir(
        dataset_type=fo.types.COCODetectionDataset,
        data_path=str(labels.parent / "images"),
        labels_path=str(labels),
        label_types="detections",
        label_field="labels",
    )
    add_coco_labels(dataset, "found", str(results), dataset.info["categories"])
    dataset.evaluate_detections("found", gt_field="labels", eval_key="eval")
    return int(dataset.count("found.detections"))
