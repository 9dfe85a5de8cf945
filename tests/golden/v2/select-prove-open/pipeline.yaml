version: 2
name: select-prove-open
doc: >-
  Fold each element's bits with public weights, commit to the result, and open it at a random point. The proof also shows
  that the committed table is that fold of the witness behind `witness_commitment`. It hides neither.
params:
  security: 100
proof: {security: $security}
inputs:
  witness: {dtype: binary_field_ghash, shape: [n], secret: true}
  weights: {dtype: binary_field_ghash, shape: [128]}
nodes:
  bits:               unpack(witness)
  witness_commitment: commit(bits)
  folded:             bit_select_xor_reduce(bits, weights, reduce=bits)
  commitment:         prove(commit(folded))
  point:              challenge(dtype=binary_field_ghash, shape=[nvars(folded)])
  value:              open(commitment, point)
outputs: [witness_commitment, commitment, point, value]
