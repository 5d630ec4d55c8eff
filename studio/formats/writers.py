"""The formats that Nadir writes, by the names that `--format` takes."""

from studio.formats import (
    coco,
    coco_results,
    dota,
    geojson,
    labelme,
    table,
    visdrone,
    voc,
    yolo,
    yolo_obb,
)

LABEL_WRITERS = {
    "visdrone": visdrone,
    "coco": coco,
    "yolo": yolo,
    "yolo-obb": yolo_obb,
    "voc": voc,
    "dota": dota,
    "labelme": labelme,
    "csv": table,
    "geojson": geojson,
}
"""Each has `write(dataset, folder)`, an `IMAGE_FOLDER`, and the features that it `HOLDS`."""
PREDICTION_WRITERS = {
    "csv": table,
    "visdrone": visdrone,
    "coco": coco_results,
    "yolo": yolo,
    "yolo-obb": yolo_obb,
    "dota": dota,
    "labelme": labelme,
    "geojson": geojson,
}
"""Each has `write_predictions(predictions, dataset, folder)`, and `read_predictions` to match."""
WITHOUT_CORNERS = ("visdrone", "yolo")
"""Those that hold an oriented detection's hull only."""
