"""How many parameters each architecture has before it is trained, with VisDrone's ten classes.

Counting them means importing PyTorch and building every network, which would make listing the
models take thirty times as long. A test holds this table to the networks.
"""

PARAMETERS = {
    "yolov5n-p2": 1_773_748,
    "bpim-n": 2_898_870,
    "yolov5l-p2": 47_171_764,
    "bpim-l": 58_527_822,
    "rtdetr-r18": 20_094_584,
    "cbw-detr-r18": 14_034_851,
    "rtdetr-n": 2_088_046,
    "cbw-detr-n": 1_379_245,
    "yolo-resnet18": 4_054_868,
    "bpim-resnet18": 5_179_990,
    "yolo-thermal": 1_779_556,
    "bpim-thermal": 2_904_678,
}
