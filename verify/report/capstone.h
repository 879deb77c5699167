// The disassembler.
#pragma once

#include <capstone/capstone.h>

#include <cstdint>
#include <mutex>
#include <span>

#include "weir/error.h"
#include "weir/operands.h"

namespace weir::testing {

class Capstone {
 public:
  enum class Operands : std::uint8_t { kAsText, kInDetail };

  explicit Capstone(Isa isa, Operands operands = Operands::kAsText) {
    const bool is_x64 = isa == Isa::kX64;
    if (cs_open(is_x64 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x64 ? CS_MODE_64 : CS_MODE_ARM,
                &handle_) != CS_ERR_OK) {
      throw Error("this build of capstone lacks the ISA", Error::Kind::kSystem);
    }
    if (operands == Operands::kInDetail) cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    decoded_ = cs_malloc(handle_);
  }
  Capstone(const Capstone&) = delete;
  Capstone& operator=(const Capstone&) = delete;
  ~Capstone() {
    cs_free(decoded_, 1);
    cs_close(&handle_);
  }

  // Null if the bytes start with no instruction. The next call overwrites the result.
  const cs_insn* decode(std::span<const std::uint8_t> bytes, std::uint64_t address) {
    const std::uint8_t* data = bytes.data();
    std::size_t size = bytes.size();
    // Capstone 4 fills tables that all handles share, as it first needs them.
    static std::mutex shared_tables;
    const std::scoped_lock lock(shared_tables);
    return cs_disasm_iter(handle_, &data, &size, &address, decoded_) ? decoded_ : nullptr;
  }

 private:
  csh handle_ = 0;
  cs_insn* decoded_ = nullptr;
};

}  // namespace weir::testing
