// Chooses the kernels that add up the values of an instruction.
#pragma once

#include "tile_program.h"

namespace proofloom {

// How the terms of a loop are added.
struct Summation {
    AddInto add_into;
    AddRowSums add_row_sums;
    const ProductKernels* products;  // if the terms are products that can be added unreduced
    double cycles, finish_cycles;    // estimated, for each term and for each sum of a row
};

inline Summation summation_of(const Kernels& kernels, const Instruction& term) {
    const Type type = term.type;
    const Arithmetic field = arithmetic_of(kernels, type);
    const AddInto add_into = field.kernels.add_into;
    if (type.degree > 1) return {add_into, field.kernels.add_extension_row_sums, nullptr, 1, 80};
    const double finish_cycles = type.modulus ? 40 : 16;
    if (term.op == Opcode::mul && !type.is_tower)
        return {add_into, field.kernels.add_row_sums, &field.kernels.products, field.unreduced_product_cycles,
                std::max(finish_cycles, field.multiply_cycles)};
    if (type.modulus) return {add_into, field.kernels.add_row_sums, nullptr, field.add_cycles, finish_cycles};
    return {add_into, kernels.xor_row_sums[type.width_index()], nullptr, type.bytes() / 32.0, finish_cycles};
}

}  // namespace proofloom
