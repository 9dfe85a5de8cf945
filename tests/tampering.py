"""A prover that changes its advice or its outputs, and goes on honestly from there.

Each change is one more input of its graph, so one plan serves any number of cheats.
"""

from dataclasses import replace

import numpy as np
from statement_cases import tensor

import proofloom
from proofloom.engine.graph import algebra, layout
from proofloom.engine.graph.loops import elementwise
from proofloom.engine.graph.node import Node, current_origin
from proofloom.engine.graph.primitives import Input
from proofloom.engine.proof import roles
from proofloom.engine.proof.channel import Channel
from proofloom.engine.running.instances import Instance
from proofloom.engine.types.dtypes import BIT, UINT8
from proofloom.ops.statements.system import System


class Tampering:
    """`targets` has the type, the shape and the node of each thing that can be changed, by its key."""

    def __init__(self, monkeypatch, pipeline, inputs, public, params=None):
        self.pipeline, self.inputs, self.public, self.params = pipeline, inputs, public, params
        self.targets, self._changes = {}, {}
        commit, send, prover, graph_inputs = System.commit, Channel.send, roles.prover, Instance.graph_inputs

        def changed_advice(system, values, bounds=None):
            if values.size:
                dtype = BIT if system.field.is_binary_field else system.field
                values = algebra.add(algebra.embed(values, dtype), self._target("advice", dtype, values.shape))
            return commit(system, values, bounds)

        def changed_output(channel, x):
            if current_origin().op == "prove" and not current_origin().scopes and x.size:
                data = layout.to_bytes(x)
                flipped = elementwise("xor", UINT8, data, self._target("output", UINT8, data.shape))
                x = layout.from_bytes(flipped, x.dtype, x.shape)
            return send(channel, x)

        def with_changes(*arguments):
            zeros = {key: np.zeros(shape, object) for key, (_, shape, _) in self.targets.items()}
            changes = {key: tensor(x, self.targets[key][0]).data for key, x in (zeros | self._changes).items()}
            return graph_inputs(*arguments) | changes

        monkeypatch.setattr(Instance, "graph_inputs", with_changes)
        with monkeypatch.context() as patch:
            patch.setattr(System, "commit", changed_advice)
            patch.setattr(Channel, "send", changed_output)
            patch.setattr(roles, "prover", lambda protocol: prover(replace(protocol, requirements=())))
            specs = {name: (x.dtype.name, list(x.shape)) for name, x in inputs.items()}
            self.program = pipeline.compile(specs=specs, params=params, backend="cpu")

    def _target(self, kind, dtype, shape):
        key = f"#{kind} {len(self.targets)}"
        self.targets[key] = dtype, shape, current_origin().path
        return Node(Input(key), (), dtype, shape).view

    def proof(self, *changes, inputs=None):
        """Each change is a key, a flat index, and what to add there."""
        self._changes = {}
        for key, index, amount in changes:
            dtype, shape, _ = self.targets[key]
            self._changes.setdefault(key, np.zeros(shape, object)).flat[index] = amount % dtype.order
        return self.program.run(inputs or self.inputs).proof

    def verdict(self, *changes, inputs=None):
        """The proven outputs, or the rejection."""
        try:
            proof = self.proof(*changes, inputs=inputs)
            return self.pipeline.verify(proof, self.public, params=self.params, backend="cpu")
        except proofloom.Rejected as rejection:
            return rejection

    def of_node(self, name):
        return [key for key, (_, _, path) in self.targets.items() if path.partition("/")[0] == name]
