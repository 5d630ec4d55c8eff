"""INT8: convolutions in eight bits, with their ranges measured on a few tiles."""

import logging
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from backends.common.files import atomic_write
from backends.detector import Pixels
from backends.runtimes.engines import own_feeds


class Tiles(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[Pixels]):
        self.batches = iter(batches)

    def get_next(self) -> Mapping[str, object] | None:
        batch = next(self.batches, None)
        return None if batch is None else own_feeds(batch)


def quantise(source: Path, target: Path, batches: Iterable[Pixels]) -> None:
    """Outputs of convolutions stay in floating point, so that boxes and scores are not stepped."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as scratch, atomic_write(target) as draft:
            quant_pre_process(
                source, prepared := Path(scratch, "model.onnx"), skip_symbolic_shape=True
            )
            quantize_static(
                prepared,
                draft,
                Tiles(batches),
                op_types_to_quantize=["Conv"],
                per_channel=True,
                activation_type=QuantType.QUInt8,
                # Without VNNI, eight-bit weights overflow the CPU's sixteen-bit sums.
                reduce_range=True,
                extra_options={
                    "OpTypesToExcludeOutputQuantization": ["Conv"],
                    "QuantizeBias": False,
                },
            )
    finally:
        logging.disable(logging.NOTSET)
