"""The conditions that the shipped pipelines' own files state."""

from .running import Removal


def cheat(name):
    return f"test_shipped_cheats.py::test_{name}"


def commented_out(file, node, test):
    return Removal(file, f"  {node}:", f"  # {node}:", test)


def widened(layer, old, new, name):
    """Most layers need some bound, or their proofs would wrap around the field. So the edit allows one more bit."""
    return Removal(f"pipelines/{layer}.yaml", old, new, cheat(f"a_value_beyond_a_layers_range[{layer}'s {name}]"))


REMOVALS = {
    "shipped merkle-member's index is in range": commented_out(
        "pipelines/merkle-member.yaml", "in_range", cheat("a_merkle_index_beyond_the_tree")
    ),
    "shipped bristol's spare bits": commented_out(
        "pipelines/bristol.yaml", "spare_bits", "test_bristol.py::test_a_prover_cannot_set_a_spare_bit[secret]"
    ),
    "shipped auction's reserve": commented_out(
        "examples/auction.yaml", "passed", cheat("an_auction_that_only_reaches_its_reserve")
    ),
    "shipped attention's mask": Removal(
        "pipelines/attention.yaml", "* 2**25", "* 0", cheat("attention_to_a_later_position")
    ),
    "shipped attention's scores": widened("attention", "bits=24", "bits=25", "scores"),
    "shipped attention's values": widened("attention", "v, dtype=int16", "v, dtype=int32, bits=17", "values"),
    "shipped layer-norm's input": widened("layer-norm", "bits=24", "bits=25", "input"),
    "shipped rms-norm's length": widened("rms-norm", "bits=24", "bits=25", "length"),
    "shipped rms-norm's result": widened("rms-norm", "bits=bits", "bits=bits + 1", "result"),
    "shipped rotary's result": widened("rotary", "bits=bits", "bits=bits + 1", "result"),
    "shipped softmax's input": widened("softmax", "bits=26", "bits=27", "input"),
    "shipped swiglu's result": widened("swiglu", "bits=bits", "bits=bits + 1", "result"),
    "shipped gelu's input": widened("gelu", "dtype=int16", "dtype=int32, bits=17", "input"),
    "shipped swiglu's gate": widened("swiglu", "dtype=int16", "dtype=int32, bits=17", "gate"),
}
