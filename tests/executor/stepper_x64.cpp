#include <cpuid.h>

#include "stepper.h"

namespace weir::executor_test {
namespace {

// Where one of xsave's components lies.
std::uint32_t offset_of(unsigned component) {
  static std::array<std::uint32_t, 8> offsets;
  std::array<unsigned, 3> others{};
  if (offsets[component] == 0)
    __cpuid_count(0xd, component, others[0], offsets[component], others[1], others[2]);
  return offsets[component];
}

void copy_vectors(Into into, char* area, Snapshot& snapshot) {
  constexpr std::size_t kXmmOffset = 160;
  constexpr std::size_t kHeaderOffset = 512;
  const auto copy_lanes = [&](std::size_t offset, std::size_t first, std::size_t lane,
                              std::size_t bytes) {
    for (std::size_t i = 0; i < 16; i++) {
      copy_bytes(into, area + offset + i * bytes, &snapshot.vectors[first + i][lane], bytes);
    }
  };
  copy_bytes(into, area, snapshot.x87.data(), sizeof snapshot.x87);
  copy_lanes(kXmmOffset, 0, 0, 16);
  if (!__builtin_cpu_supports("avx")) return;

  const bool has_avx512 = __builtin_cpu_supports("avx512f");
  if (into == Into::kContext) area[kHeaderOffset] = static_cast<char>(has_avx512 ? 0xe7 : 7);
  copy_lanes(offset_of(2), 0, 2, 16);
  if (!has_avx512) return;
  copy_bytes(into, area + offset_of(5), snapshot.masks.data(), sizeof snapshot.masks);
  copy_lanes(offset_of(6), 0, 4, 32);
  copy_lanes(offset_of(7), 16, 0, 64);
}

}  // namespace

void copy_registers(Into into, mcontext_t& context, Snapshot& snapshot) {
  constexpr std::array kByNumber = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
  constexpr std::uint64_t kArithmeticFlags = 0x8d5;
  for (std::size_t i = 0; i < kByNumber.size(); i++) {
    copy_bytes(into, &context.gregs[kByNumber[i]], &snapshot.general[i], 8);
  }
  copy_bytes(into, &context.gregs[REG_RIP], &snapshot.pc, 8);
  const auto others = static_cast<std::uint64_t>(context.gregs[REG_EFL]) & ~kArithmeticFlags;
  if (into == Into::kContext) snapshot.flags = others | (snapshot.flags & kArithmeticFlags);
  copy_bytes(into, &context.gregs[REG_EFL], &snapshot.flags, 8);
  copy_vectors(into, reinterpret_cast<char*>(context.fpregs), snapshot);
}

}  // namespace weir::executor_test

int main() { return weir::executor_test::serve(0xf4); }  // hlt
