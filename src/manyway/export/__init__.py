"""A model as one ONNX graph, from pixels to answers."""

import os

# ONNX Runtime reads this as it starts, and otherwise sends usage data.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
