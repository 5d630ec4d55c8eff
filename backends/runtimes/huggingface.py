"""Object-detection models from Hugging Face, by name or folder. Their own code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.common.network import Readable
from backends.detr.published import import_rtdetr, is_rtdetr_r18
from backends.runtimes.hub_network import HubNetwork, fixed_size

DEFAULT_SIDE = 800
SETTINGS = ["config.json", "preprocessor_config.json"]


def hub_card(source: str) -> tuple[Card, str]:
    """Return the card, and a text that changes whenever the weights or their settings do."""
    folder = _folder(source, SETTINGS)
    is_local = Path(source).is_dir()
    # A folder in the hub's cache is named after its commit.
    version = _local_version(folder) if is_local else folder.name
    with _explained(source):
        if is_local and is_rtdetr_r18(folder):
            return import_rtdetr(folder)[1], version
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        processor = _processor(folder)
        size = fixed_size(config, processor)
    tile = min(size) if size else dict(processor.size).get("shortest_edge") or DEFAULT_SIDE
    classes = [str(config.id2label.get(i, i)) for i in range(len(config.id2label))]
    name = folder.name if is_local else source
    card = Card(name, classes, tile=tile, shrinks_tiles=not size, threshold=0.5, nms_iou=None)
    return card, version


def _local_version(folder: Path) -> str:
    files = [*sorted(folder.glob("*.safetensors")), *(folder / name for name in SETTINGS)]
    return "-".join(content_hash(file) for file in files if file.exists())


def hub_network(source: str) -> Readable:
    folder = _folder(source, [*SETTINGS, "*.safetensors", "*.safetensors.index.json"])
    if not any(folder.glob("*.safetensors")):
        raise NadirError(f"{source} has no safetensors weights, and Nadir opens no pickles.")
    with _explained(source):
        if Path(source).is_dir() and is_rtdetr_r18(folder):
            return import_rtdetr(folder)[0]
        from transformers import AutoModelForObjectDetection

        with quiet_transformers():
            model, report = AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        if report["missing_keys"]:
            raise NadirError(f"{source} lacks weights that a detector needs; choose a trained one.")
        return HubNetwork(model.float(), _processor(folder))


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hold back the library's progress bar, and its table of weights that do no harm."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    has_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def _processor(folder: Path) -> Any:
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def _folder(source: str, files: list[str]) -> Path:
    """Find a model's files. The hub is asked only for what the cache lacks."""
    if Path(source).is_dir():
        return Path(source)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    with _explained(source):
        if isinstance(config := try_to_load_from_cache(source, SETTINGS[0]), str):
            folder = Path(config).parent
            if all(any(folder.glob(pattern)) for pattern in files[:3]):
                return folder
        return Path(snapshot_download(source, allow_patterns=files))


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except NadirError:
        raise
    except Exception as error:  # The hub, the network and each model's class raise their own.
        own_code = "trust_remote_code" in str(error)
        reason = "it needs its own code, which Nadir never runs" if own_code else str(error)
        first_line = next(iter(reason.strip().splitlines()), type(error).__name__).rstrip(".")
        raise NadirError(
            f"{source} cannot be opened as a Hugging Face detector: {first_line}."
        ) from error
