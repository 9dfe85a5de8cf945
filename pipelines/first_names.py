"""The names that the first release had. A user may have given any other to an op or a file of their own."""

_OPS = """
    add bit_select_xor_reduce bit_transpose bitcast byte_select_xor_reduce cast challenge check commit concat
    constant dequantize eq_table expand fold gadget_decompose gather generators intt inv matmul me_open mle_eval msm
    mul neg ntt open pack pad pedersen_commit quantize random reshape ring_add ring_automorphism ring_mul ring_neg
    ring_pointwise_mul ring_scalar_mul ring_sub ring_twist ring_untwist send sha256 slice sub sum sumcheck threefry
    threefry2x32 transpose unpack
"""
_PIPELINES = """
    and-gates file-opening lattice-commit linear-layer ring-mul select-commit-open select-pedersen-open weights-opening
"""
# `lattice-commit`, which has version 1, has since gained an `assume_sis`.
FIRST_OPS = frozenset([*_OPS.split(), "assume_sis"])
FIRST_PIPELINES = frozenset(_PIPELINES.split())
