"""A Brian2 script that runs on the device named, and prints its spikes."""

import sys

import brian2 as b2

if sys.argv[1] == "spiked":
    import spiked.brian2  # noqa: F401

b2.prefs.codegen.target = "numpy"
b2.set_device(sys.argv[1])
equations = "dv/dt = (drive - v) / (10*ms) : 1\ndrive : 1"
cells = b2.NeuronGroup(5, equations, threshold="v > 1", reset="v = 0", method="euler")
cells.drive = "1.5 - 0.2*i"
chain = b2.Synapses(cells, cells, on_pre="v += 0.4", delay=1 * b2.ms)
chain.connect(j="i + 1", skip_if_invalid=True)
spikes = b2.SpikeMonitor(cells)
b2.run(100 * b2.ms)
for neuron, time in zip(spikes.i[:], spikes.t[:], strict=True):
    print(neuron, round(float(time / b2.defaultclock.dt)))
