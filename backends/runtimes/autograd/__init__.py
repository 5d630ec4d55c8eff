"""Running an ONNX graph in PyTorch, so that a model without its code has gradients."""
