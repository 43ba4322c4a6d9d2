"""The bundled model's weights, and its forward pass in numpy, without torch."""
