#include "jit/x64/vector_state.h"

#include "jit/x64/moves.h"

namespace weir::detail::x64 {
namespace {

enum class Method : std::uint8_t { kNone, kFxsave, kXsave, kYmmMoves };

Method method_for(Saved saved) {
  if (saved < Saved::kVectors) return Method::kNone;
#if defined(__x86_64__)
  // Without AVX there may be no xsave, and fxsave holds all there is.
  if (!__builtin_cpu_supports("avx")) return Method::kFxsave;
  if (saved == Saved::kVectors && !__builtin_cpu_supports("avx512f")) return Method::kYmmMoves;
#endif
  return Method::kXsave;
}

// As bytes, because xbyak has no xsave.
constexpr std::array<std::uint8_t, 5> kXsaveAtRsp = {0x48, 0x0f, 0xae, 0x24, 0x24};
constexpr std::array<std::uint8_t, 5> kXrstorAtRsp = {0x48, 0x0f, 0xae, 0x2c, 0x24};
constexpr std::array<std::uint8_t, 5> kFxsaveAtRsp = {0x48, 0x0f, 0xae, 0x04, 0x24};
constexpr std::array<std::uint8_t, 5> kFxrstorAtRsp = {0x48, 0x0f, 0xae, 0x0c, 0x24};
constexpr std::array<std::uint8_t, 3> kVzeroupper = {0xc5, 0xf8, 0x77};

// ---- xsave, in its standard format, for x87, SSE, AVX and AVX-512

constexpr std::uint32_t kXsaveComponents = 0xe7;
constexpr std::int32_t kXsaveLegacyBytes = 512;
constexpr std::int32_t kXsaveHeaderBytes = 64;
constexpr std::int32_t kXsaveBytes = 2688;

void select_components(Encoder& out) {
  move(out, kRax, kXsaveComponents);
  move(out, kRdx, 0);
}

void save_by_xsave(Encoder& out) {
  // xrstor faults unless the header's unused bytes are zero.
  select_components(out);
  adjust_sp(out, kXsaveLegacyBytes + kXsaveHeaderBytes - kXsaveBytes);
  for (int i = 0; i < kXsaveHeaderBytes / 8; i++) out.emit(Mnemonic::kPush, reg(kRdx));
  adjust_sp(out, -kXsaveLegacyBytes);
  out.embed(kXsaveAtRsp);
  out.embed(kVzeroupper);
}

// ---- Plain moves: the ymm registers by number, and then the OR of them all

constexpr std::uint8_t kYmmCount = 16;
constexpr std::uint8_t kYmmBytes = 32;
constexpr std::int32_t kUnionOffset = kYmmCount * kYmmBytes;

constexpr Arg ymm_at(std::int32_t offset) { return mem({kRsp, offset}, kYmmBytes); }

void save_by_moves(Encoder& out) {
  adjust_sp(out, -(kUnionOffset + kYmmBytes));
  for (std::uint8_t i = 0; i < kYmmCount; i++) {
    out.emit(Mnemonic::kVmovaps, ymm_at(i * kYmmBytes), ymm(i));
    if (i > 0) out.emit(Mnemonic::kVorps, ymm(0), ymm(0), ymm(i));
  }
  out.emit(Mnemonic::kVmovaps, ymm_at(kUnionOffset), ymm(0));
  out.embed(kVzeroupper);
}

void restore_by_moves(Encoder& out) {
  for (std::uint8_t i = 0; i < kYmmCount; i++) {
    out.emit(Mnemonic::kVmovaps, ymm(i), ymm_at(i * kYmmBytes));
  }
  // The loads mark the upper halves as in use, which would slow the caller's SSE code from now on.
  // if (every upper half is zero) vzeroupper
  const Label done = out.new_label();
  load(out, kRax, {kRsp, kUnionOffset + 16}, 8);
  out.emit(Mnemonic::kOr, reg(kRax), mem({kRsp, kUnionOffset + 24}));
  out.jump(Condition::kNotEqual, done, true);
  out.embed(kVzeroupper);
  out.bind(done);
}

}  // namespace

void save_vector_state(Encoder& out, Saved saved) {
  const Method method = method_for(saved);
  out.emit(Mnemonic::kAnd, reg(kRsp), imm(method == Method::kNone ? -16 : -64));
  switch (method) {
    case Method::kNone:
      return;
    case Method::kFxsave:
      adjust_sp(out, -kXsaveLegacyBytes);
      return out.embed(kFxsaveAtRsp);
    case Method::kXsave:
      return save_by_xsave(out);
    case Method::kYmmMoves:
      return save_by_moves(out);
  }
}

void restore_vector_state(Encoder& out, Saved saved) {
  switch (method_for(saved)) {
    case Method::kNone:
      return;
    case Method::kFxsave:
      return out.embed(kFxrstorAtRsp);
    case Method::kXsave:
      select_components(out);
      return out.embed(kXrstorAtRsp);
    case Method::kYmmMoves:
      return restore_by_moves(out);
  }
}

}  // namespace weir::detail::x64
