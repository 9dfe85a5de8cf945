"""The same for Boolean circuits."""

from .running import Removal, drop, never, skip
from .version_2 import all_ones

APPLICATIONS, ZEROCHECK = "ops/statements/applications.py", "ops/statements/zerocheck.py"


def cheat(name):
    return f"test_circuit_cheats.py::test_{name}"


REMOVALS = {
    "check zerocheck": skip(ZEROCHECK, "channel.check(", cheat("a_flipped_gate_whose_sum_is_sent_as_committed")),
    "circuit: the gates' results": skip(APPLICATIONS, "equation.claim([list(", cheat("a_flipped_gate")),
    "circuit: the lincheck's last claim": skip(APPLICATIONS, "equation.claim([[(", cheat("a_flipped_input")),
    "circuit: the constant wire": skip(APPLICATIONS, "equation.claim([[(", cheat("the_all_zero_witness")),
    "circuit: the outputs": Removal(
        APPLICATIONS,
        "circuit.output_count), scales.at(1))",
        "circuit.output_count), 0)",
        cheat("a_flipped_result"),
    ),
    "circuit: the second operands": Removal(
        APPLICATIONS,
        "scales = channel.challenge(GHASH, [2])",
        "scales = layout.concat([algebra.mul(ones(GHASH, (1,)), 0), channel.challenge(GHASH, [1])])",
        cheat("an_operand_that_is_not_its_sum[0]"),
    ),
    "circuit: weights on the gates": all_ones(
        ZEROCHECK, "channel.challenge(GHASH, [log2(gates)])", cheat("wrong_gates_in_several_lanes_do_not_cancel[5]")
    ),
    "circuit: weights on the lanes": all_ones(
        ZEROCHECK,
        "channel.challenge(GHASH, [log2(lanes) - _FIXED])",
        cheat("wrong_gates_in_several_lanes_do_not_cancel[5]"),
    ),
    "circuit: weights on the outputs": all_ones(
        APPLICATIONS, "channel.challenge(GHASH, [lanes.output_variables])", cheat("a_flipped_result[first bit]")
    ),
    "circuit: words are compared as bits": Removal(
        "ops/statements/encodings.py",
        "unpacked(system, a, dtype) - unpacked(system, b, dtype)",
        "unpacked(system, b, dtype) - unpacked(system, b, dtype)",
        "test_wiring.py::test_a_false_word",
    ),
    "circuit: a view stays within an instance": never(
        "ops/statements/wiring.py",
        "rule.stays_wired and not rule.stays_wired(len(region.batch), operand_types[0], result, **attributes)",
        "test_wiring.py::test_a_view_of_words_is_what_it_is_outside_a_statement[equal extents]",
        False,
    ),
    "circuit: a Bristol file's gates are in the statement": drop(
        "engine/files/bristol.py",
        "sum(header.inputs), *parts)",
        ", *parts",
        "test_bristol.py::test_even_a_gate_that_no_output_needs_is_bound",
    ),
    "circuit: every batch": Removal(
        "ops/statements/system.py",
        "for batch in batches:",
        "for batch in batches[:-1]:",
        cheat("each_batch_of_lanes_is_proven"),
    ),
}
