"""Playing with an ONNX file made for Unity."""
