// Little-endian access to memory that is kept as cells of one size, by their offsets.
#pragma once

#include <algorithm>
#include <cstdint>

#include "verify/proofs/terms/term.h"

namespace weir::testing::proofs {

// Calls visit(the cell's offset, the first bit in the cell, the first bit in the value, the width).
void for_each_cell(std::int64_t offset, int bytes, int cell_bytes, const auto& visit) {
  for (int done = 0; done < bytes;) {
    const int inside = static_cast<int>((offset + done) & (cell_bytes - 1));
    const int taken = std::min(cell_bytes - inside, bytes - done);
    visit(offset + done - inside, 8 * inside, 8 * done, 8 * taken);
    done += taken;
  }
}

Term load_from_cells(std::int64_t offset, int bytes, int cell_bytes, const auto& get_cell) {
  Term value;
  for_each_cell(offset, bytes, cell_bytes, [&](std::int64_t cell, int low_bit, int, int width) {
    const Term part = extract(get_cell(cell), low_bit, width);
    value = value.is_valid() ? concat(part, value) : part;
  });
  return value;
}

void store_to_cells(std::int64_t offset, Term value, int cell_bytes, const auto& get_cell,
                    const auto& set_cell) {
  const auto store_part = [&](std::int64_t cell, int low_bit, int from_bit, int width) {
    Term bits = extract(value, from_bit, width);
    if (low_bit != 0) bits = concat(bits, extract(get_cell(cell), 0, low_bit));
    if (const int above = 8 * cell_bytes - bits.width(); above != 0)
      bits = concat(extract(get_cell(cell), bits.width(), above), bits);
    set_cell(cell, bits);
  };
  for_each_cell(offset, value.width() / 8, cell_bytes, store_part);
}

}  // namespace weir::testing::proofs
