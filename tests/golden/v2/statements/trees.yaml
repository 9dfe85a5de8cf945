version: 2
params: {zero_knowledge: false}
proof: {security: 80, zero_knowledge: $zero_knowledge}
inputs:
  a: {dtype: uint8, shape: [3072], secret: true}
  b: {dtype: uint8, shape: [3072], secret: true}
nodes:
  # So many lookups are cut into pieces, and fill two trees.
  y: prove(sum(narrow(reshape(a, shape=[3072, 1]) + b, dtype=uint8)))
outputs: [y]
