"""Networks in the Neuromorphic Intermediate Representation. docs/nir.md says what each node does.

model = spiked.nir.load("digits.nir", dt_ms=0.1)
classes = model.run(server, samples, steps=25).sum(axis=1).argmax(axis=1)
"""

from ._model import Model, load

__all__ = ["Model", "load"]
