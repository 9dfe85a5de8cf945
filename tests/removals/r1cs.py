"""The same for `r1cs`."""

from .running import Removal, drop, skip

R1CS = "ops/statements/r1cs.py"
FIRST_WIRES = "tables.sliced(witness, 0, 0, known.size) - proving.public(known)"


def cheat(name):
    return f"test_r1cs.py::test_{name}[plain]"


def only_wires(start, stop):
    return f"tables.sliced(witness, 0, {start}, {stop}) - proving.public(known.slice({start}, {stop}))"


REMOVALS = {
    "check r1cs": skip(R1CS, "channel.check(", cheat("a_witness_that_breaks_one_constraint")),
    "r1cs ties its sides to the witness": skip(R1CS, "equation.claim(", cheat("a_sumcheck_of_other_sides")),
    "r1cs weighs its constraints": Removal(
        R1CS,
        "channel.challenge(field, [variables])",
        "algebra.inv(algebra.add(algebra.mul(channel.challenge(field, [variables]), 0), 2))",
        cheat("errors_of_two_constraints_do_not_cancel"),
    ),
    "r1cs has its coefficients in the statement": drop(
        "engine/files/circom.py",
        "*counts, hashed.digest())",
        ", hashed.digest()",
        "test_r1cs.py::test_each_coefficient_is_bound",
        False,
    ),
    "r1cs fixes wire 0": Removal(R1CS, FIRST_WIRES, only_wires(1, "known.size"), cheat("a_wire_0_that_is_not_1")),
    "r1cs fixes the public signals": Removal(R1CS, FIRST_WIRES, only_wires(0, 1), cheat("a_false_public_signal")),
    "a signal has no negative alias": Removal(
        "engine/running/verifier.py",
        '"-" in str(loaded.data)',
        "False",
        "test_circom.py::test_a_signal_has_no_negative_alias",
        False,
    ),
    "a folder is no proof.bin": Removal(
        "engine/api/pipeline.py",
        "name == PROOF_FILE",
        "name is None",
        "test_circom.py::test_a_folder_cannot_stand_in_for_one_proof",
        False,
    ),
    "a verifier serves one circuit": Removal(
        "engine/running/instances.py",
        "pins, circuits, ",
        "pins, ",
        cheat("a_proof_of_one_circuit_under_anothers_digest"),
    ),
}
