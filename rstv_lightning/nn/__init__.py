"""What networks share: layers, folded batch norms and ONNX graphs."""
