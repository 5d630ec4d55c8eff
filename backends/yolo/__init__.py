"""YOLOv5-P2, and the four modules that turn it into BPIM."""
