"""Pascal VOC: an XML file for each image, whose pixels count from 1 and include both ends.

The rotated boxes of roLabelImg, DIOR, DroneVehicle and FAIR1M come in the same kind of file.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import MAX_BOXES, UNKNOWN, FieldError, Label, Labels, Role
from studio.formats.classes import ClassIds, with_sorted_classes
from studio.formats.documents import explained, head_of, read_xml
from studio.formats.fields import centred, described, outlined, rotated, turned
from studio.formats.listing import Listing
from studio.formats.pairing import read_each
from studio.formats.split_lists import is_split_list, with_listed_splits
from studio.formats.text import format_numbers, number, too_many_boxes
from studio.formats.upright import line_up

TITLE = "Pascal VOC"
SIDES = ("xmin", "ymin", "xmax", "ymax")
CORNER_NAMES = ("left_top", "right_top", "right_bottom", "left_bottom")
CORNER_TAGS = (
    [f"{axis}_{corner}" for corner in CORNER_NAMES for axis in "xy"],
    [f"{axis}{i}" for i in range(4) for axis in "xy"],
)
SHAPE_TAGS = {"bndbox", "robndbox", "polygon", "points", "box", "bbox", "xmin"}
ROOT = re.compile(rb"<annotation[\s>/]")
OBJECT = re.compile(rb"<(?:\w+:)?object[\s>/]")
IMAGE_FOLDER = "JPEGImages"
HOLDS = {"difficult flags", "occlusion", "truncation", "class names"}


def claims(file: Path, head: bytes) -> bool:
    return bool(ROOT.search(head))


def read(listing: Listing, files: list[Path]) -> Dataset:
    ids = ClassIds()
    dataset = read_each(listing, files, partial(_read_file, ids), "voc", ids)
    lists = {
        file: file.parents[2]
        for file in listing.find(".txt")
        if is_split_list(file) and "/".join(file.parts[-3:-1]).lower() == "imagesets/main"
    }
    return with_listed_splits(with_sorted_classes(dataset), listing, lists)


def _read_file(ids: ClassIds, sample: Sample, file: Path) -> Sample:
    if len(OBJECT.findall(head_of(file, -1))) > MAX_BOXES:
        raise too_many_boxes(file)
    root = read_xml(file)
    objects = list(root.iter("object"))
    with explained(f"{file.name} is not a Pascal VOC annotation"):
        if root.tag != "annotation":
            raise FieldError(f"it begins with <{root.tag}>, not with <annotation>")
        if not objects and any(element.tag.lower() in SHAPE_TAGS for element in root.iter()):
            raise FieldError("its shapes are not in <object> elements")
        labels = Labels.of(_label(element, ids) for element in objects)
    size = (root.findtext("size/width"), root.findtext("size/height"))
    return line_up(replace(sample, labels=labels), *size)


def _label(element: Element, ids: ClassIds) -> Label:
    attributes = _texts(element)
    for each in element.iterfind("attributes/attribute"):
        attributes[each.findtext("name", "")] = each.findtext("value", "")
    name = element.findtext("name") or element.findtext("possibleresult/name")
    return described(_shape(element, attributes), ids.id_of(name), attributes)


def _shape(element: Element, attributes: dict[str, str]) -> Label:
    if (box := element.find("robndbox")) is not None:
        values = _texts(box)
        if "cx" not in values:
            return _outline(values)
        x, y, width, height, angle = (
            number(values[key]) for key in ("cx", "cy", "w", "h", "angle")
        )
        return turned(centred(x, y, width, height), angle)
    if (box := element.find("bndbox")) is not None:
        values = _texts(box)
        if "x1" in values and "x3" in values:
            return _outline(values)
        left, top, right, bottom = (number(values[side]) for side in SIDES)
        return rotated([left - 1, top - 1, right, bottom], attributes.get("rotation"))
    if (polygon := element.find("polygon")) is not None:
        return _outline(_texts(polygon))
    if points := [(point.text or "").strip() for point in element.iterfind("points/point")]:
        ring = points[:-1] if points[0] == points[-1] else points
        return outlined(value for point in ring for value in point.split(","))
    raise FieldError("an object has no <bndbox>, <robndbox> or <polygon>")


def _outline(values: dict[str, str]) -> Label:
    from_one = [f"{axis}{i}" for i in range(1, len(values) // 2 + 1) for axis in "xy"]
    tags = next((tags for tags in CORNER_TAGS if tags[0] in values), from_one)
    return outlined(values[tag] for tag in tags)


def _texts(element: Element) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for child in element}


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
