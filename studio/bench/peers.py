"""Other tools' slicers, driving one of our detectors over the same tiles as ours."""

from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from backends.common.detections import detections_of, rows_of
from backends.detector import Detector, Pixels
from studio.inference.grid import tile_grid
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.images import read_image


def _tiling(detector: Detector, pixels: Pixels) -> tuple[list[int], list[int]]:
    """The width and height of our tiles, and their overlap along each axis."""
    windows = [tile.window for tile in tile_grid((pixels.shape[1], pixels.shape[0]), detector.card)]
    sides = [windows[0].width, windows[0].height]
    steps = (np.diff(sorted({window[axis] for window in windows})) for axis in (0, 1))
    return sides, [
        side - int(step.max(initial=0) or side) for side, step in zip(sides, steps, strict=True)
    ]


def with_supervision(detector: Detector, path: Path) -> sv.Detections:
    pixels = read_image(path)
    (width, height), (across, down) = _tiling(detector, pixels)

    def detect(tile: Pixels) -> sv.Detections:
        [found] = detector.detect([tile], SCORING_THRESHOLD)
        found.xyxy = sv.clip_boxes(found.xyxy, (tile.shape[1], tile.shape[0]))
        return found

    slicer = sv.InferenceSlicer(
        detect,
        slice_wh=(width, height),
        overlap_wh=(across, down),
        iou_threshold=detector.card.nms_iou or 0.5,
    )
    return slicer(pixels)


def with_sahi(detector: Detector, path: Path) -> sv.Detections:
    """With NMS, which SAHI itself advises at low confidence, and its own whole-image pass."""
    from sahi.predict import get_sliced_prediction

    pixels = read_image(path)
    (width, height), (across, down) = _tiling(detector, pixels)
    result = get_sliced_prediction(
        pixels,
        _sahi_model(detector),
        slice_width=width,
        slice_height=height,
        overlap_width_ratio=across / width,
        overlap_height_ratio=down / height,
        postprocess_type="NMS",
        postprocess_match_metric="IOU",
        verbose=0,
        postprocess_match_threshold=detector.card.nms_iou or 0.5,
    )
    found = result.object_prediction_list
    return detections_of(
        [[*each.bbox.to_xyxy(), each.score.value, each.category.id] for each in found]
    )


def _sahi_model(detector: Detector) -> Any:
    from sahi.models.base import DetectionModel
    from sahi.prediction import ObjectPrediction

    from studio.media.picture import Photo
    from studio.media.window import Window

    class Adapter(DetectionModel):  # type: ignore[misc]
        def perform_inference(self, image: Pixels) -> None:
            window = Window.whole(Photo(image).size, detector.card.tile)
            [self.found] = detector.detect([Photo(image).read(window)], SCORING_THRESHOLD)
            self.found.xyxy = self.found.xyxy.clip(0, np.tile(window[4:], 2)) / window.zoom[0]

        def _create_object_prediction_list_from_original_predictions(
            self, shift_amount_list: Any, full_shape_list: Any
        ) -> None:
            # SAHI wraps these in a list for a tile, and not for the whole image.
            place = {
                "shift_amount": np.ravel(shift_amount_list).tolist(),
                "full_shape": np.ravel(full_shape_list).tolist(),
            }
            self._object_prediction_list_per_image = [
                [
                    ObjectPrediction(box, class_id, str(class_id), score=score, **place)
                    for box, score, class_id in rows_of(self.found)
                    if box[0] < box[2] and box[1] < box[3]
                ]
            ]

    return Adapter(load_at_init=False, confidence_threshold=SCORING_THRESHOLD)
