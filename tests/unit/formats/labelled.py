"""Small label files in every format, each with one car in a.jpg, and helpers to look at them."""

import json

from studio.formats.read_dataset import read_dataset
from tests.helpers import blank, write

BOX = [20, 10, 60, 40]
CAR = [("car", BOX)]
YOLO = "0 0.2 0.25 0.2 0.3\n"
REGION = {"x": 10, "y": 10, "width": 20, "height": 30, "rectanglelabels": ["car"]}
BNDBOX = "<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>40</ymax></bndbox>"


def voc(inside=BNDBOX, name="car"):
    return f"<annotation><object><name>{name}</name>{inside}</object></annotation>"


def coco(names=("a.jpg",), **row):
    return {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(names, start=1)],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [20, 10, 40, 30]} | row],
    }


def cvat(shape='<box label="car" xtl="20" ytl="10" xbr="60" ybr="40"/>'):
    return (
        f'<annotations><image name="a.jpg" width="200" height="100">{shape}</image></annotations>'
    )


def labelme(**shape):
    rectangle = {"label": "car", "shape_type": "rectangle", "points": [[60, 40], [20, 10]]}
    return {"shapes": [rectangle | shape], "imageWidth": 200, "imageHeight": 100}


def label_studio(image="/data/upload/3/0a1b2c3d-a.jpg", **value):
    region = REGION | value
    result = {"from_name": "label", "original_width": 200, "original_height": 100, "value": region}
    return [{"data": {"image": image}, "annotations": [{"result": [result]}]}]


ONE_CAR = {
    "visdrone": {"annotations/a.txt": "20,10,40,30,1,4,0,0\n"},
    "dota": {"labelTxt/a.txt": "gsd:null\n20 10 60 10 60 40 20 40 car 0\n"},
    "yolo": {"labels/a.txt": YOLO, "data.yaml": "train: images\nval: images\nnames: [car]\n"},
    "voc": {"Annotations/a.xml": voc()},
    "coco": {"instances.json": json.dumps(coco())},
    "cvat": {"annotations.xml": cvat()},
    "labelme": {"images/a.json": json.dumps(labelme())},
    "label-studio": {"export.json": json.dumps(label_studio())},
    "csv": {"boxes.csv": "image_path,xmin,ymin,xmax,ymax,label\na.jpg,20,10,60,40,car\n"},
}


def folder(root, files, images=("images/a.jpg",)):
    for name in images:
        blank(root / name)
    for name, content in files.items():
        write(root / name, content)
    return root


def read(root, files, images=("images/a.jpg",)):
    return read_dataset(folder(root, files, images))


def boxes(dataset):
    """Each image's classes and boxes. A region has no class."""
    classes = [*dataset.classes, None]
    return {
        s.name: [(classes[x.class_id], [round(v, 2) for v in x.xyxy]) for x in s.labels]
        for s in dataset.samples
    }
