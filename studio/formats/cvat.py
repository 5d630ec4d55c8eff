"""CVAT for images: one XML file, with an element for each image and its shapes inside."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, box_from_xywh
from studio.formats.classes import ClassIds
from studio.formats.documents import explained, read_xml
from studio.formats.entries import Entries, boxless_notes, labelled
from studio.formats.fields import centred, described, flag, outlined, rotated, text_of
from studio.formats.listing import Listing
from studio.formats.names import split_of
from studio.formats.text import numbers
from studio.formats.upright import line_up

TITLE = "CVAT"
ROOT = re.compile(rb"<annotations[\s>/]")


def claims(file: Path, head: bytes) -> bool:
    return bool(ROOT.search(head))


def read(listing: Listing, files: list[Path]) -> Dataset:
    entries = Entries(listing)
    ids = ClassIds()
    boxless: Counter[str] = Counter()
    for file in files:
        root = read_xml(file)
        if root.find("track") is not None or root.find("image") is None:
            raise NadirError(f"{file.name} lists no images; export it as “CVAT for images”.")
        with explained(f"{file.name} is not a CVAT export"):
            for name in root.iterfind("meta//labels/label/name"):
                ids.id_of(name.text)
            for image in root.iterfind("image"):
                fill = partial(_fill, image, ids, boxless)
                stated = text_of(image.get("name"), "an image")
                entries.add(stated, file, fill, split_of(image.get("subset", "")))
    return replace(entries.dataset("cvat", ids), notes=boxless_notes(boxless))


def _fill(image: Element, ids: ClassIds, boxless: Counter[str], sample: Sample) -> Sample:
    labels = []
    left_out = boxless.total()
    with explained(f"The CVAT labels of {sample.name}"):
        for element in image:
            if element.tag == "tag" or flag(element.get("outside")):
                continue
            if (shape := _shape(element)) is None:
                boxless[element.tag] += 1
                continue
            own = {each.get("name", ""): each.text for each in element.iterfind("attribute")}
            labels.append(described(shape, ids.id_of(element.get("label")), element.attrib | own))
    sample = labelled(sample, labels, boxless.total() > left_out)
    return line_up(sample, image.get("width"), image.get("height"))


def _shape(element: Element) -> Label | None:
    def values(*names: str) -> list[float]:
        return numbers(element.attrib[name] for name in names)

    if element.tag == "box":
        return rotated(values("xtl", "ytl", "xbr", "ybr"), element.get("rotation"))
    if element.tag == "ellipse":
        x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
        return rotated(centred(x, y, 2 * x_radius, 2 * y_radius), element.get("rotation"))
    if element.tag == "polygon":
        return outlined(re.split("[,;]", element.attrib["points"]))
    if element.tag == "mask":
        return Label(box_from_xywh(*values("left", "top", "width", "height")))
    return None
