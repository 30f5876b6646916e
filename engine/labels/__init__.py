"""YOLO and COCO labels and class masks, moved by the chain's geometry."""
