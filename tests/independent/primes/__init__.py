"""A second verifier for statements in prime fields, as docs/rules.md specifies them.

It imports nothing from the engine. It keeps each axis's weights as a whole vector, so it is for short axes.
"""
