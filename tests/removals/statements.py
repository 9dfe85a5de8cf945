"""The same for the proof rules and their protocol."""

from .running import Removal, drop, never, skip

EQUATION, LOOKUPS, SYSTEM = "ops/statements/equation.py", "ops/statements/lookups.py", "ops/statements/system.py"
GADGETS, GATHERING, DIGITS = "ops/statements/gadgets.py", "ops/statements/gathering.py", "ops/statements/digits.py"
LOWERING, ENCODINGS = "ops/statements/lowering.py", "ops/statements/encodings.py"
FINDER, LATE_CHOICES = "engine/language/statements.py", "engine/language/late_choices.py"
EMPTY = "engine/each/empty.py"


def empty(name):
    return f"test_real_folders.py::test_an_item_without_data_passes_for_no_proof_of_a_claim[{name}]"


def late(name):
    return f"test_late_choices.py::test_a_statement_reads_nothing_that_was_chosen_after_its_challenge[{name}]"


def rule(name):
    return f"test_rules.py::test_{name}"


def advice(name):
    return rule(f"no_piece_of_advice_can_change[{name}]")


def fixed_point(name):
    return f"test_fixed_point.py::test_{name}"


def of_public(name):
    return fixed_point(f"the_verifier_itself_checks_an_op_on_public_values[{name}]")


def refusal(number):
    return f"test_statements.py::test_what_cannot_be_proven_is_refused[{number}]"


REMOVALS = {
    "check constraints": skip(EQUATION, "self.channel.check(remainder,", rule("a_false_constraint")),
    "check product": skip(
        EQUATION,
        'self.channel.check(total, claim, "product"',
        rule("a_false_share_that_balances_the_equation[sum(x * x)-product]"),
    ),
    "check weighted sum": skip(
        EQUATION,
        'self.channel.check(total, claim, "weighted sum"',
        rule("a_false_share_that_balances_the_equation[sum(x)-weighted sum]"),
    ),
    "check lookup": skip(LOOKUPS, "channel.check(", rule("a_narrowed_value_that_does_not_fit")),
    "check fractions": skip("ops/statements/fractions.py", "channel.check(", rule("a_false_sum_of_fractions")),
    "check bounds": skip(
        "ops/statements/steps.py", "channel.check(", rule("an_output_that_is_right_only_modulo_the_field")
    ),
    "lookups keep each piece": Removal(
        LOOKUPS, "1 << log2(extent) - 1, extent])", "1 << log2(extent) - 1])", rule("every_piece_and_every_tree_counts")
    ),
    "lookups tell tables apart": Removal(
        LOOKUPS, "shifts.at(tags[table])", "shifts.at(0)", rule("a_row_of_one_table_does_not_serve_for_another")
    ),
    "lookups bind their rows": Removal(
        LOOKUPS, "columns.slice(0, entries.rows.shape[-1])", "algebra.mul(columns, 0)", advice("gather")
    ),
    "rule for prove and constrain": skip(LOWERING, "system.require_zero(self._apply(", rule("a_false_constraint")),
    "rule for a tied commitment": skip(
        LOWERING, "system.require_zero(tables.bounded(", rule("a_commitment_that_holds_something_else[x]")
    ),
    "rule for an opened tensor's padding": drop(
        LOWERING,
        "self.proven or is_opened(self.expanding, table.commitment)",
        " or is_opened(self.expanding, table.commitment)",
        rule("padding_that_an_opening_would_count_is_zero[opened-goldilocks]"),
    ),
    "rule for a proven commitment's padding": skip(
        LOWERING, "self.proven.add(", rule("padding_that_an_opening_would_count_is_zero[proven-goldilocks]")
    ),
    "rule for a committed integer": never(LOWERING, "ranged", rule("a_secret_int4_really_is_one[ligerito]")),
    "rule for a secret integer": Removal(
        ENCODINGS, "system.unchecked[table] = checked", "pass", rule("a_secret_int4_really_is_one[None]")
    ),
    "rule for a quotient's own range": Removal(
        ENCODINGS, "system.unchecked[table] = checked", "pass", rule("a_quotient_is_a_small_integer")
    ),
    "rule for higher digits": skip(
        SYSTEM, "self._look_up_digit(digit,", rule("digits_that_wrap_around_to_the_right_sum")
    ),
    "rule for the lowest digit": skip(SYSTEM, "self._look_up_digit(lowest,", rule("a_secret_int4_really_is_one[None]")),
    "rule for narrow": skip(
        "ops/integers.py", "proving.system.require_within(", rule("a_narrowed_value_that_does_not_fit")
    ),
    "rule for narrow beside another range": skip(
        SYSTEM, "self._look_up_digits(x - bounds.low", fixed_point("two_ranges_that_overlap_both_hold[-3]")
    ),
    "rule for narrow keeps the other range": Removal(
        SYSTEM,
        "bounds.within(self.unchecked.get(x.original, bounds))",
        "True",
        fixed_point("two_ranges_that_overlap_both_hold[9]"),
    ),
    "rule for a range beside a lookup": drop(
        GATHERING,
        "system.unchecked and keys.within(system.unchecked[original])",
        " and keys.within(system.unchecked[original])",
        fixed_point("a_wider_table_does_not_stand_for_a_range"),
    ),
    "rule for isqrt's rest": skip(GADGETS, "system.require_bits(rest", advice("isqrt")),
    "rule for isqrt's bound": skip(GADGETS, "system.require_bits(table * 2", advice("isqrt")),
    "rule for tabulate": skip("ops/fixed_point.py", "look_up(system, Entries(", advice("tabulate")),
    "rule for rescale": skip(GADGETS, "system.require_bits(x - table", advice("rescale")),
    "rule for less": skip(GADGETS, "system.require_bits(difference", advice("less")),
    "rule for divide's remainder": skip(GADGETS, "system.require_bits(remainder", advice("divide")),
    "rule for divide's bound": skip(GADGETS, "system.require_bits(b - 1", advice("divide")),
    "rule for argmax's picks": skip(
        GADGETS, "system.require_bits(tables.bounded(picks", rule("argmax_cannot_mix_entries")
    ),
    "rule for argmax's gaps": skip(GADGETS, "system.require_bits(gaps", advice("argmax")),
    "rule for argmax's ties": drop(
        GADGETS, "x - tables.bounded(padded, _BIT)", " - tables.bounded(padded, _BIT)", advice("argmax")
    ),
    "rule for gather": skip(GATHERING, "system.lookups.append(", rule("an_index_out_of_range[3]")),
    "rule for gather from nothing": skip(
        GATHERING, "system.require_zero(indices.like", rule("no_index_is_in_range_of_an_empty_table")
    ),
    "rule for binary gather's matches": skip(
        GATHERING, "system.require_zero(picks *", rule("a_binary_gather_picks_exactly_one_row")
    ),
    "rule for binary gather's count": skip(
        GATHERING, "system.require_zero(tables.summed", rule("a_binary_gather_picks_exactly_one_row")
    ),
    "rule for inv of an element": skip(
        "ops/arithmetic.py", "proving.system.require_zero(x *", rule("an_element_has_an_inverse")
    ),
    "rule for inv of zero": skip("ops/arithmetic.py", "proving.system.require_zero(y *", advice("inv")),
    "rule for unpack": skip(ENCODINGS, "system.require_zero(x - packed", advice("unpack")),
    "rule for selectors": skip("ops/bits.py", "proving.system.require_zero(", rule("a_selector_is_a_bit")),
    "rule for gadget digits": skip(DIGITS, "system.require_zero(", rule("the_digits_of_another_element")),
    "rule for canonical digits": skip(
        DIGITS, "system.require_bits(", rule("the_digits_of_an_element_plus_the_modulus")
    ),
    "statements bind their nodes": Removal(
        "engine/running/digests.py",
        "if typed.statements.is_stated(node, position):",
        "if (node.name, position) in typed.statements.tied:",
        "test_statements.py::test_a_proof_is_bound_to_the_nodes_above_its_statement[prove(x * x - x * 0)]",
    ),
    "statements cannot wrap around": never(
        FINDER, "field.modulus and largest >= field.modulus", refusal("an output too wide")
    ),
    "statements tie no residue": skip(FINDER, "self.check_tie(slot)", refusal("a wide tie")),
    "statements cut nothing off": skip(FINDER, "self.check_source(node)", refusal("a computed float")),
    "statements hold public sides to bounds": never(
        "ops/statements/steps.py", "limit and not is_secret", rule("a_public_side_that_is_right_only_modulo_the_field")
    ),
    "public operand of narrow": never("ops/integers.py", "not own.within(target)", of_public("narrow")),
    "public operand of divide": never("ops/integers.py", "bottom.low <= 0 and 0 not in shape", of_public("divide")),
    "public operand of isqrt": never("ops/fixed_point.py", "bounds.low < 0", of_public("isqrt")),
    "public operand of gather": skip("ops/shapes.py", "expanding.require(", of_public("gather")),
    "statements meet their conditions": skip(
        "engine/running/instances.py",
        "require_conditions(symbolic, typed)",
        "test_statements.py::test_a_prover_cannot_broadcast_where_check_asks_for_equal_sizes[one type]",
    ),
    "statements have one field": never(
        FINDER, "had is not wanted and (wanted is not None or had is GHASH)", refusal("two primes")
    ),
    "statements have one value for a secret": never(
        FINDER, "prints.get(first, first) != prints.get(name, name)", refusal("two scales")
    ),
    "statements fix secrets before challenges": never(
        LATE_CHOICES, "not home or self.positions[home.slot.commit] > drawn", refusal("a late secret")
    ),
    "statements look behind a sumcheck's public table": Removal(
        LATE_CHOICES, "pending += _table_of", "_table_of", late("a sumcheck's table")
    ),
    "statements read no late message": Removal(LATE_CHOICES, "return step.protocol.sends or", "return", late("sent")),
    "statements read no late commitment": never(LATE_CHOICES, "step.protocol.commits", late("opened")),
    "statements read no sumcheck's value": Removal(
        LATE_CHOICES,
        "table.name in self.secret for table",
        "False for table",
        "test_late_choices.py::test_a_statement_reads_a_sumchecks_point_but_not_its_values",
    ),
    "statements follow a copied challenge": Removal(
        LATE_CHOICES, "has_gained = drawn, True", "has_gained = self.never, False", late("a copied challenge")
    ),
    "statements hide no late value from a check": Removal(
        LATE_CHOICES, "yield node.name, public,", "yield node.name, [],", late("checked against a statement")
    ),
    "tied commitments fix secrets before challenges": Removal(
        LATE_CHOICES, "in sorted(self.statements.tied):", "in ():", late("tied")
    ),
    "a circuit's sizes enter the conditions": Removal(
        "engine/running/instances.py",
        "substitute(side, sizes)",
        "substitute(side, typed.dims)",
        "test_caveats.py::test_no_extent_of_1_broadcasts_against_a_circuits_size",
    ),
    "an empty item has no statement": Removal(
        EMPTY,
        "step.protocol.proves or (step.protocol.verifies and",
        "not step.protocol.proves and (step.protocol.verifies and",
        empty("statement"),
    ),
    "an empty item has no claim": Removal(EMPTY, " or not step.op.ports", "", empty("claim")),
    "a stored output has no scales": Removal(
        "engine/each/checking.py",
        ".quantization is None",
        " is not None",
        "test_real_folders.py::test_a_stored_output_may_not_carry_scales",
    ),
    "statements bound a lookup's error": never(
        LOOKUPS,
        "left_terms >= field.characteristic or terms << pool.security > field.order",
        "test_statements.py::test_lookups_count_in_the_bits",
    ),
}
