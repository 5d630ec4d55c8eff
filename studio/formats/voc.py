"""Pascal VOC: an XML file for each image, whose pixels count from 1 and include both ends."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import UNKNOWN, Label, Labels, Role, checked_box
from studio.formats.listing import Listing, with_listed_splits
from studio.formats.text import format_numbers, number
from studio.formats.upright import line_up

SIDES = ("xmin", "ymin", "xmax", "ymax")
IMAGE_FOLDER = "JPEGImages"
HOLDS = {"difficult flags", "occlusion", "truncation", "class names"}


def recognises(listing: Listing) -> bool:
    texts = (file.read_bytes() for file in listing.find(".xml"))
    return any(b"<annotation" in text or not text for text in texts)


def read(listing: Listing) -> Dataset:
    ids: dict[str, int] = {}
    samples, skipped = listing.samples(listing.find(".xml"), lambda s, f: _read_file(s, f, ids))
    root, classes = listing.root, sorted(ids)
    new_ids = [classes.index(name) for name in ids]
    samples = [replace(sample, labels=sample.labels.renumbered(new_ids)) for sample in samples]
    lists = {split: root / "ImageSets/Main" / f"{split}.txt" for split in ("train", "val", "test")}
    return Dataset(
        root.name, root, "voc", classes, with_listed_splits(samples, lists), None, skipped
    )


def _read_file(sample: Sample, file: Path, ids: dict[str, int]) -> Sample:
    try:
        root = ElementTree.parse(file).getroot()
        labels = Labels.of(_label(element, ids) for element in root.findall("object"))
        width, height = (_flag(root, f"size/{side}", 0) for side in ("width", "height"))
    except (ElementTree.ParseError, ValueError) as error:
        raise NadirError(f"{file.name} is not a Pascal VOC annotation: {error}.") from None
    return line_up(replace(sample, labels=labels), width, height)


def _label(element: Element, ids: dict[str, int]) -> Label:
    left, top, right, bottom = (number(element.findtext(f"bndbox/{s}", "")) for s in SIDES)
    if not (name := element.findtext("name", "").strip()):
        raise ValueError("an object has no name")
    return Label(
        checked_box([left - 1, top - 1, right, bottom]),
        ids.setdefault(name, len(ids)),
        Role.DIFFICULT if _flag(element, "difficult", 0) else Role.OBJECT,
        occlusion=min(_flag(element, "occluded", UNKNOWN), 2),
        truncation=_flag(element, "truncated", UNKNOWN),
    )


def _flag(element: Element, tag: str, default: int) -> int:
    text = element.findtext(tag, "").strip().lower()
    words = {"": default, "unspecified": default, "false": 0, "true": 1}
    return words[text] if text in words else int(number(text))


def write(dataset: Dataset, folder: Path) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        root = _fill(Element("annotation"), filename=sample.name)
        _fill(SubElement(root, "size"), width=sample.size[0], height=sample.size[1], depth=3)
        root.extend(_object(each, dataset.classes) for each in sample.labels if each.class_id >= 0)
        ElementTree.indent(root)
        write_text(folder / "Annotations" / f"{stem}.xml", ElementTree.tostring(root, "unicode"))


def _object(label: Label, classes: list[str]) -> Element:
    difficult = int(label.role != Role.OBJECT)
    element = _fill(Element("object"), name=classes[label.class_id], difficult=difficult)
    flags = {"truncated": label.truncation, "occluded": label.occlusion}
    _fill(element, **{tag: value for tag, value in flags.items() if value != UNKNOWN})
    left, top, right, bottom = label.xyxy
    sides = map(format_numbers, (left + 1, top + 1, right, bottom))
    _fill(SubElement(element, "bndbox"), **dict(zip(SIDES, sides, strict=True)))
    return element


def _fill(element: Element, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(element, tag).text = str(value)
    return element
