"""The same for zero knowledge: its checks, and each of its masks."""

from .running import Removal, drop, never, skip
from .version_2 import CLAIMS, all_ones, all_zeros

PASS, LIGERITO, HYRAX = "engine/proof/hiding.py", "ops/ligerito/hiding.py", "ops/hyrax.py"
PROTOCOL, SEEDS, BUDGET = "ops/ligerito/protocol.py", "engine/running/seeds.py", "engine/running/budget.py"
NEW_MASKS = "test_hiding.py::test_one_seed_gives_new_masks_for_any_other_proof"


def cheat(name):
    return f"test_simulator.py::test_{name}"


def false_value(how, name):
    return cheat(f"a_false_value_is_rejected[{how}-opening-{name}]")


def ranks(name):
    return f"test_ranks.py::test_a_whole_budget_shows_only_the_disclosed_values[{name}]"


def zeroed(file, mask, name):
    return Removal(file, mask, f"algebra.mul({mask}, 0)", ranks(name), False)


CHECKS = {
    "check hidden checks": skip(PASS, "self.check(found,", cheat("a_false_statement_is_rejected")),
    "check pad rows": skip(
        LIGERITO, "channel.check(symbols,", cheat("pads_that_are_chosen_after_their_commitment_are_rejected")
    ),
    "check masked sum": skip(LIGERITO, "channel.check(masked,", false_value("rounds", "goldilocks")),
    "check masked value": skip(HYRAX, "channel.check(value,", false_value("rounds", "hyrax")),
    "check output": skip(PASS, "self.check(sent,", cheat("an_output_of_hidden_values_is_disclosed_and_checked")),
    "hidden checks are weighed": all_ones(
        PASS, "self.challenge(dtype, terms.shape)", cheat("errors_in_two_checks_do_not_cancel")
    ),
    "hidden checks include the pipeline's own": Removal(
        PASS,
        "polynomials.fields.get(check) is dtype",
        'polynomials.fields.get(check) is dtype and check.origin.op != "check"',
        cheat("errors_in_two_checks_do_not_cancel"),
    ),
    "the pads' distance is drawn": Removal(
        PASS,
        "distance = self.challenge(dtype)",
        "distance = algebra.add(algebra.mul(self.challenge(dtype), 0), listed(dtype, [0x1234567]).at(0))",
        cheat("it_is_rejected_where_it_only_guesses_the_distance[opening-bits]"),
    ),
    "a hiding opening has each commitment's sum": all_zeros(
        PROTOCOL, "channel.challenge(field)", cheat("a_false_value_of_a_second_commitment_is_rejected")
    ),
    "a hiding opening has the opened rows": all_zeros(
        PROTOCOL,
        "channel.challenge(field, positions.shape)",
        cheat("a_table_that_is_chosen_after_its_commitment_is_rejected"),
    ),
    "the random lane is weighed": all_ones(
        LIGERITO, "channel.challenge(share.dtype)", false_value("share", "goldilocks")
    ),
    "the random row is weighed": all_ones(HYRAX, "channel.challenge(FR)", false_value("share", "hyrax")),
    "the random bits are weighed": all_ones(CLAIMS, "channel.challenge(GHASH)", false_value("share", "bits")),
}

# Two spellings with one digest get the same masks from one seed, so they must give the same proof.
SPELLING = "test_spellings.py::test_two_spellings_of_a_statement_have_the_same_proof"
MASKS = {
    "mask of the messages": zeroed(PASS, 'self.masks.draw("pads", dtype, [pads.count])', "opening-goldilocks"),
    "mask of the pads": zeroed(LIGERITO, 'channel.masks.draw("direction", field, lane.shape)', "opening-goldilocks"),
    "mask of the pads' rows": zeroed(
        LIGERITO, 'channel.masks.draw("pad coefficients", field, [self._first])', "sumcheck-hyrax"
    ),
    "mask of the curves": Removal(
        PASS,
        "    if not blinders.size:",
        "    if True:",
        "test_ranks.py::test_a_curve_is_uniform_but_for_the_value_that_is_checked[a * b]",
        False,
    ),
    "mask of a commitment's rows": zeroed(
        LIGERITO,
        'channel.masks.draw("coefficients", symbols.dtype, [level.dimension - (1 << left), lanes])',
        "opening-lanes",
    ),
    "mask of level 1's rows": zeroed(
        LIGERITO, 'channel.masks.draw("random block", field, [random_rows * _LANES])', "opening-goldilocks"
    ),
    "mask of level 1's fold": zeroed(LIGERITO, 'channel.masks.draw("random lane", field, [count])', "opening-lanes"),
    "mask of the bits": zeroed(CLAIMS, "channel.pads(GHASH, [GHASH.bit_width])", "opening-bits"),
    "mask on a coset": Removal(
        "ops/ligerito/masked_levels.py", "return True", "return False", ranks("opening-binary_field_ghash"), False
    ),
    "mask of the leaves": Removal(
        "ops/merkle.py",
        "if salts is None:",
        "if True:",
        "test_hiding.py::test_the_salts_alone_change_every_hash",
        False,
    ),
    "mask of hyrax's rows": zeroed(HYRAX, 'channel.masks.draw("blinders", FR, row_points.shape)', "opening-hyrax"),
    "mask of hyrax's combination": zeroed(HYRAX, 'channel.masks.draw("random row", FR, [length])', "opening-hyrax"),
    "mask of hyrax's blinder": zeroed(HYRAX, """channel.masks.draw("row's blinder", FR, [1])""", "opening-hyrax"),
    "masks have their own streams": Removal(
        "engine/proof/masks.py",
        "next(self._streams)",
        "0",
        "test_hiding.py::test_no_two_masks_of_a_run_are_equal",
        False,
    ),
    **{
        f"masks depend on {part}": drop(SEEDS, "instance.meaning, contents, kept)", part, NEW_MASKS, False)
        for part in ("instance.meaning, ", "contents, ", ", kept")
    },
    "one statement has one order of inputs": Removal(
        "engine/running/expand.py", "in sorted(definition.secrets):", "in definition.secrets:", SPELLING, False
    ),
    "one statement has each node once": never("engine/running/expand.py", "typed.statements.fields", SPELLING, False),
    "masks are spent": never(
        BUDGET, "position < 0", "test_budgets.py::test_runs_that_start_together_share_the_budget[folder]", False
    ),
    "masks that come back stay spent": Removal(
        BUDGET, '"xb"', '"wb"', "test_budgets.py::test_committing_again_starts_anew_only_with_new_masks", False
    ),
    "masks depend on the ranges proven": Removal(
        "engine/running/committing.py",
        "(numbers[name], position)",
        "(name, position)",
        "test_budgets.py::test_one_seed_gives_other_masks_where_other_ranges_are_proven",
        False,
    ),
    "a hiding manifest has no unproven output": never(
        "engine/each/running.py",
        "result.zero_knowledge",
        "test_hiding.py::test_a_manifest_lists_an_unproven_output_unless_the_proofs_hide[True]",
        False,
    ),
}

REMOVALS = CHECKS | MASKS
