"""The formats that Nadir writes, by the names that `--format` takes."""

from studio.formats import coco, dota, geojson, table, visdrone, voc, yolo

LABEL_WRITERS = {"visdrone": visdrone, "coco": coco, "yolo": yolo, "voc": voc, "dota": dota}
"""Each has `write(dataset, folder)`."""
PREDICTION_WRITERS = {
    "csv": table,
    "visdrone": visdrone,
    "coco": coco,
    "yolo": yolo,
    "dota": dota,
    "geojson": geojson,
}
"""Each has `write_predictions(predictions, dataset, folder)`."""
