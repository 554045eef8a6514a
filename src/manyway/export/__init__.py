"""A model as one ONNX graph, from pixels to answers."""
