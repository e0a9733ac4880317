"""From a policy to an ONNX file that Unity runs."""
