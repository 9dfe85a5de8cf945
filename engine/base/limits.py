"""How much a pipeline or a proof may ask for. docs/pipelines.md has the same table."""

# A pipeline. The first three count an alias, a `$param` and a used pipeline in full wherever it stands.
MAX_TEXT = 4 << 20
MAX_VALUES = 125_000
MAX_NODES = 10_000
MAX_NESTING = 100
MAX_USES_DEPTH = 16
MAX_NAME_LENGTH = 100
MAX_FAULTS = 50
MAX_REPEATS = 1 << 32

# A formula.
MAX_FORMULA_LENGTH = 4000
MAX_FORMULA_DEPTH = 100

# An integer expression, and each value on the way to its result.
MAX_TOKENS = 200
MAX_BITS = 4096
MAX_TERMS = 2048
MAX_DEGREE = 128

# One check of a pipeline, in steps of roughly a microsecond: a base, and more for each value that the pipeline holds.
BASE_WORK = 500_000
WORK_PER_VALUE = 200

# A secret input, as a proof declares it. An empty axis counts as 1.
MAX_DECLARED_ELEMENTS = 1 << 48

# The verifier's work where the proof chose the sizes: a base, and more for each byte of proof and public input.
BASE_VERIFIER_POINTS = 100_000
BYTES_PER_VERIFIER_POINT = 8
BASE_VERIFIER_BYTES = 256 << 20
VERIFIER_BYTES_PER_BYTE = 1024

# A Bristol circuit: its wires and its gates. Its text, once unpacked, has a base, and more for each wire set so far.
MAX_CIRCUIT_WIRES = 1 << 22
BASE_CIRCUIT_TEXT, CIRCUIT_TEXT_PER_WIRE = 1 << 23, 64
BASE_CIRCUIT_LINES, CIRCUIT_LINES_PER_WIRE = 1 << 17, 4
MAX_CIRCUIT_LINE = 1 << 22

# circom's files: the sections of an .r1cs or a .wtns, and the length of a line at which a .sym is read no further.
MAX_SECTIONS = 1024
MAX_SYMBOL_LINE = 1024

# The header of kept state. The largest pipeline's is shorter, so only damage declares more.
MAX_KEPT_HEADER = 64 << 20

# A model that is imported. The elements of one value, over all calibration samples; an empty axis counts as 1.
MAX_MODEL_VALUE = 1 << 28
# An ONNX graph, with its functions written out: its nodes, how deep they nest, and the bytes that they add.
MAX_ONNX_NODES = 100_000
MAX_ONNX_DEPTH = 100
MAX_ONNX_GROWTH = 64 << 20
# A checkpoint: the bytes of its config.json, and the entries in a table of rotary positions.
MAX_CONFIG = 4 << 20
MAX_ROTARY_TABLE = 1 << 26
