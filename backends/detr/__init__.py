"""RT-DETR, and the modules that turn it into CBW-DETR."""
