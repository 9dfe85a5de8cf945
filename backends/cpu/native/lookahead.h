// Fetches the next tile of a loop's long vectors while the present one is computed. The processor's own prefetcher
// follows reads, and so rests during just the arithmetic that could hide them.
#pragma once

#include "device.h"
#include "loop.h"

namespace proofloom {

class Lookahead {
public:
    // Only a loop over one axis has any. Operands that interleave count once, and those that fit the caches not at all.
    explicit Lookahead(const Loop& loop) {
        if (loop.space.size() != 1) return;
        for (const Instruction& instruction : loop.expr) {
            if (instruction.op != Opcode::load || instruction.type.is_bit()) continue;
            const Operand& operand = loop.operands.at(instruction.value[0]);
            const size_t bytes = instruction.type.bytes();
            const Stream stream{{operand.slot, operand.offset * bytes}, operand.strides.at(0) * bytes};
            const auto interleaves = [&](const Stream& known) {
                const auto [low, high] = std::minmax(known.start.byte_offset, stream.start.byte_offset);
                return known.start.slot == stream.start.slot && known.step == stream.step && high - low < stream.step;
            };
            if (stream.step <= 2 * line && stream.step * loop.size() >= least_bytes &&
                std::none_of(streams_.begin(), streams_.end(), interleaves))
                streams_.push_back(stream);
        }
    }

    // The elements at the indices from `begin` to `end`.
    void fetch(const Launch& launch, size_t begin, size_t end) const {
        for (const Stream& stream : streams_) {
            const u8* const vector = launch.at(stream.start);
            for (size_t at = begin * stream.step; at < end * stream.step; at += line)
                __builtin_prefetch(vector + at, 0, 2);
        }
    }

private:
    static constexpr size_t line = 64, least_bytes = 1 << 20;

    struct Stream {
        Location start;
        size_t step;  // in bytes
    };
    std::vector<Stream> streams_;
};

}  // namespace proofloom
