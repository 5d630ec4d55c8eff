"""What the fields of each format mean, and the limits on a file."""

import json
import math

import pytest

from studio import NadirError
from studio.datasets.labels import Role
from tests.unit.formats.labelled import (
    BNDBOX,
    BOX,
    CAR,
    ONE_CAR,
    REGION,
    YOLO,
    boxes,
    coco,
    cvat,
    label_studio,
    labelme,
    read,
    voc,
)

NAMES = {"data.yaml": "names: [car]"}
# A box of 50 by 25 about (100, 50), turned clockwise by the angle whose sine is 0.6.
RADIANS = math.asin(0.6)
DEGREES = math.degrees(RADIANS)
CORNERS = [87.5, 25, 127.5, 55, 112.5, 75, 72.5, 45]
POINTS = list(zip(CORNERS[::2], CORNERS[1::2], strict=True))


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def rotation(degrees):
    return tags(attributes=tags(attribute=tags(name="rotation", value=degrees)))


TURNED = {
    "CVAT": cvat(
        f'<box label="car" xtl="75" ytl="37.5" xbr="125" ybr="62.5" rotation="{DEGREES}"/>'
    ),
    "CVAT's COCO": coco(bbox=[75, 37.5, 50, 25], attributes={"rotation": DEGREES}),
    "CVAT's VOC": voc(
        tags(bndbox=tags(xmin=76, ymin=38.5, xmax=125, ymax=62.5)) + rotation(DEGREES)
    ),
    "mmrotate": coco(bbox=[100, 50, 50, 25, RADIANS]),
    "detectron2": coco(bbox=[100, 50, 50, 25, -DEGREES]),
    "roLabelImg": voc(tags(robndbox=tags(cx=100, cy=50, w=50, h=25, angle=RADIANS))),
    "FAIR1M": voc(tags(points="".join(tags(point=f"{x},{y}") for x, y in [*POINTS, POINTS[0]]))),
    "X-AnyLabeling": labelme(shape_type="rotation", points=POINTS, direction=RADIANS),
    "Label Studio": label_studio(x=43.75, y=25, width=25, height=25, rotation=DEGREES),
}


def file_of(content):
    return {"images/a.xml" if isinstance(content, str) else "images/a.json": content}


def only_label(root, files):
    [label] = read(root, files).samples[0].labels
    return label


@pytest.mark.parametrize("tool", TURNED)
def test_a_rotation_is_applied_in_each_tools_own_way(tmp_path, tool):
    label = only_label(tmp_path, file_of(TURNED[tool]))
    assert label.corners == pytest.approx(CORNERS, abs=0.001)
    assert label.xyxy == pytest.approx([72.5, 25, 127.5, 75], abs=0.001)


def test_one_value_that_is_no_confidence_makes_every_sixth_an_angle(tmp_path):
    files = {"labels/a.txt": f"0 0.5 0.5 0.25 0.25 {RADIANS}", "labels/b.txt": "0 .5 .5 .1 .1 1.5"}
    dataset = read(tmp_path, NAMES | files, ["images/a.jpg", "images/b.jpg"])
    assert dataset.samples[0].labels.corners[0] == pytest.approx(CORNERS, abs=0.001)
    assert dataset.skipped == [] and "as an angle" in dataset.notes[0]
    with pytest.raises(NadirError, match="confidence 87 does not lie between 0 and 1"):
        read(tmp_path / "percent", NAMES | {"labels/a.txt": "0 0.5 0.5 0.25 0.25 87"})


@pytest.mark.parametrize(
    ("shape", "points"),
    [("[2, 2]", "0.9 0.9 0.8 0.8"), ("[1, 3]", "0.9 0.9 1"), ("", "0.9 0.9 2 0 0 0")],
)
def test_keypoints_are_no_polygon(tmp_path, shape, points):
    files = {
        "data.yaml": f"kpt_shape: {shape}\nnames: [car]",
        "labels/a.txt": YOLO[:-1] + " " + points,
    }
    assert boxes(read(tmp_path, files)) == {"a.jpg": CAR}


@pytest.mark.parametrize(("word", "role"), [("0", 0), ("false", 0), ("1", 1), ("True", 1)])
def test_a_flag_may_be_a_word(tmp_path, word, role):
    contents = [
        coco(iscrowd="0", attributes={"difficult": word}),
        voc(BNDBOX + tags(difficult=word)),
        labelme(difficult=word),
    ]
    labels = [only_label(tmp_path / str(i), file_of(each)) for i, each in enumerate(contents)]
    assert [label.role for label in labels] == [role] * 3


@pytest.mark.parametrize(("stated", "grade"), [(30, 1), (80, 2), (0.3, 1), (2, 2), (-7, -1)])
def test_a_truncation_is_always_a_grade_that_the_editor_can_save(tmp_path, stated, grade):
    attribute = f'<attribute name="truncation">{stated}</attribute>'
    folders = [
        file_of(coco(attributes={"truncation": stated})),
        file_of(voc(BNDBOX + tags(truncated=stated))),
        file_of(labelme(attributes={"truncation": stated})),
        file_of(cvat(f'<box label="car" xtl="1" ytl="1" xbr="9" ybr="9">{attribute}</box>')),
        {"annotations/a.txt": f"20,10,40,30,1,4,{stated},0"},
        {"a.csv": f"image,left,top,right,bottom,class,truncation\na.jpg,1,1,9,9,car,{stated}"},
    ]
    labels = [only_label(tmp_path / str(i), files) for i, files in enumerate(folders)]
    assert [label.truncation for label in labels] == [grade] * len(folders)


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        (file_of(voc(name="DontCare")), []),
        ({"labels/a.txt": YOLO, "classes.txt": "ignored regions\ncar"}, ["ignored regions", "car"]),
    ],
)
def test_a_class_that_is_not_cared_for_is_a_region(tmp_path, files, classes):
    dataset = read(tmp_path, files)
    assert (boxes(dataset), dataset.classes) == ({"a.jpg": [(None, BOX)]}, classes)
    assert dataset.samples[0].labels.role.tolist() == [Role.REGION]
    assert dataset.notes[0].startswith("Read as ignored regions: 1 box")


def test_roboflows_placeholder_is_no_class(tmp_path):
    categories = [
        {"id": 0, "name": "car", "supercategory": "none"},
        {"id": 1, "name": "car", "supercategory": "car"},
    ]
    dataset = read(tmp_path, {"_annotations.coco.json": coco() | {"categories": categories}})
    assert (dataset.classes, dataset.class_numbers, boxes(dataset)) == (
        ["car"],
        [1],
        {"a.jpg": CAR},
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (labelme(shape_type="circle", points=[[50, 50], [53, 54]]), [45, 45, 55, 55]),
        (labelme(shape_type="polygon", points=[[20, 10], [60, 20], [30, 40]]), BOX),
        (cvat('<polygon label="car" points="20,10;60,20;30,40"/>'), BOX),
        (cvat('<ellipse label="car" cx="40" cy="25" rx="20" ry="15"/>'), BOX),
        (cvat('<mask label="car" left="20" top="10" width="40" height="30" rle="1"/>'), BOX),
        (label_studio(points=[[10, 10], [30, 20], [15, 40]]), BOX),
        (label_studio("/data/local-files/?d=photos%2Fa.jpg"), BOX),
        (
            [
                {
                    "image": "a.jpg",
                    "annotation_id": 1,
                    "label": [REGION],
                }
            ],
            BOX,
        ),
    ],
)
def test_other_shapes_give_their_box(tmp_path, content, expected):
    assert only_label(tmp_path, file_of(content)).xyxy == pytest.approx(expected)


def test_a_shape_without_a_box_is_counted(tmp_path):
    dataset = read(tmp_path, file_of(labelme(shape_type="point", points=[[1, 1]])))
    assert dataset.notes == ["Left out, since they have no box: 1 shape of kind point."]
    assert not dataset.samples[0].done


def test_spellings_of_one_class_are_joined_or_pointed_out(tmp_path):
    rows = "".join(f"a.jpg,1,1,9,9,{name}\n" for name in ("été", "e\u0301te\u0301", "Car", "car"))
    dataset = read(tmp_path, {"x.csv": f"{HEADER}\n{rows}"})
    assert dataset.classes == ["Car", "car", "été"]
    assert dataset.notes == ["The classes “Car” and “car” differ only in spelling."]


def test_a_skipped_task_or_an_unlisted_image_is_unlabelled_and_not_background(tmp_path):
    skipped = {"data": {"image": "b.jpg"}, "annotations": [{"was_cancelled": True, "result": []}]}
    dataset = read(tmp_path, {"x.json": [*label_studio(), skipped]}, ["a.jpg", "b.jpg", "c.jpg"])
    assert [sample.done for sample in dataset.samples] == [True, False, False]


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,car,20,10,60,40",
        "\ufeffsep=;\r\nSurvey\r\n\r\n"
        "Image;Label;X min;Y min;X max;Y max\r\na.jpg;car;20,0;10;60;40\r\n;;;;;",
        'image\tclass\tleft\ttop\twidth\theight\n"C:\\x\\a.jpg"\tcar\t20\t10\t40\t30',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, table):
    assert boxes(read(tmp_path, {"boxes.csv": table})) == {"a.jpg": CAR}


ALIASES = "a: &a [x]\nb: [" + "*a," * 101 + "]\nnames: [car]"
MANY_CLASSES = "\n".join(map(str, range(10_001)))
HEADER = "image,xmin,ymin,xmax,ymax,label"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (ONE_CAR["yolo"] | {"data.yaml": ALIASES}, "limit of 100 aliases"),
        (ONE_CAR["yolo"] | {"data.yaml": "names: " + "[" * 101}, "limit of 100 levels"),
        (ONE_CAR["yolo"] | {"data.yaml": "names: [[a]]"}, "class 0 has no name"),
        ({"labels/a.txt": YOLO, "classes.txt": MANY_CLASSES}, "limit of 10,000 classes"),
        ({"x.json": json.dumps(coco())[:-1] + ',"x":' + "[" * 101}, "limit of 100 levels"),
        (file_of(f"<annotation>{'<object/>' * 100_001}</annotation>"), "limit of 100,000 boxes"),
        ({"labels/a.txt": "#DIV/0!,1,9,9,1,4,0,0\n1,1,9,9,1,4,0,0"}, "line 1: '#DIV/0!' is not"),
        ({"x.json": "// Exported\n" + json.dumps(coco())}, "x.json is not valid JSON"),
        (file_of(labelme(shape_type="blob")), "blob is no kind of shape"),
        (ONE_CAR["yolo"] | {"data.yaml": 'val: "a\\ud800b"\nnames: [x]'}, "a b, cannot be found"),
        (file_of(coco(bbox=[1, 2, 3])), "needs a `bbox` of four numbers"),
        (file_of(cvat().replace("<image", "<track/><image")), "CVAT for images"),
        ({"x.csv": f'{HEADER}\na.jpg,1,1,"1,234",9,car'}, "line 2: 1,234 could have"),
        ({"x.csv": f"{HEADER}\na.jpg,1,5,1,9,9,car"}, "more values than there are columns"),
        ({"x.csv": f"{HEADER},angle\na.jpg,1,1,9,9,car,30"}, "degrees or radians"),
        ({"x.csv": f"{HEADER}\na.jpg,0.1,0.1,0.5,0.5,car"}, "give pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_past_a_limit_is_refused(tmp_path, files, message):
    with pytest.raises(NadirError, match=message):
        read(tmp_path, files)


def test_brackets_in_names_are_no_nesting(tmp_path):
    document = coco() | {"info": '\\"' + "[" * 200}
    assert boxes(read(tmp_path, {"x.json": document})) == {"a.jpg": CAR}
