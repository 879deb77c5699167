// What the runtime and the caller find at a call from hand-written code.
#include "tests/prove/hand_written.h"

namespace weir::testing {
namespace {

constexpr std::int32_t kLink = 64, kAnchorSp = 72, kAnchorPc = 80;

// `before` and `after` lie round the call. The thread is in rbx.
Proof prove_poll(const std::function<void(x86::Assembler&)>& before,
                 const std::function<void(x86::Assembler&)>& after) {
  static const Prover prover{VmConfig(
      {.frame_link_offset = kLink, .anchor_sp_offset = kAnchorSp, .anchor_pc_offset = kAnchorPc})};
  const VmSpec& vm = *prover.config();
  return prove_x64(prover, {.recipe = Recipe::kPoll},
                   [&](x86::Assembler& a, const asmjit::Label& done) {
                     a.test(x86::byte_ptr(x86::rdi, vm.poll_offset), 1);
                     a.jz(done);
                     a.push(x86::rbx);
                     a.mov(x86::rbx, x86::rdi);
                     before(a);
                     a.mov(x86::rax, vm.entries.safepoint.address.bits());
                     a.call(x86::rax);
                     after(a);
                     a.pop(x86::rbx);
                     a.bind(done);
                     a.ret();
                   });
}

TEST(HandWritten, ACollectorFindsNoWrongFrame) {
  const auto showing = [](std::int32_t offset, const x86::Mem& address) {
    const auto show = [&](x86::Assembler& a) {
      for (int i = 0; i < 2; ++i) a.push(x86::qword_ptr(x86::rbx, offset));
      a.lea(x86::rax, address);
      a.mov(x86::ptr(x86::rbx, offset), x86::rax);
    };
    return prove_poll(show, [&](x86::Assembler& a) {
      for (int i = 0; i < 2; ++i) a.pop(x86::qword_ptr(x86::rbx, offset));
    });
  };
  EXPECT_THAT(showing(kAnchorSp, x86::ptr(x86::rsp)), IsProved());
  EXPECT_THAT(showing(kAnchorSp, x86::ptr(x86::rsp, -64)), IsRefuted("the sp in the anchor"));
  EXPECT_THAT(showing(kAnchorPc, x86::ptr(x86::rsp)), IsRefuted("the pc in the anchor"));
  EXPECT_THAT(showing(kLink, x86::ptr(x86::rsp)), IsUnknown("frame record"));
}

TEST(HandWritten, TheCallersFrameIsNotBorrowedForACall) {
  const auto flip = [](x86::Assembler& a) { a.not_(x86::qword_ptr(x86::rsp, 16)); };
  EXPECT_THAT(prove_poll(flip, flip), IsRefuted("at the call of safepoint, the caller's stack"));
}

TEST(HandWritten, ACFunctionKeepsTheRoundingMode) {
  const auto save = [](x86::Assembler& a) {
    a.sub(x86::rsp, 1024);
    a.fxsave64(x86::ptr(x86::rsp));
  };
  const auto restoring_from = [&](std::int32_t offset) {
    return prove_poll(save, [&](x86::Assembler& a) {
      a.fxrstor64(x86::ptr(x86::rsp, offset));
      a.add(x86::rsp, 1024);
    });
  };
  EXPECT_THAT(restoring_from(0), IsProved());
  EXPECT_THAT(restoring_from(512), IsRefuted("MXCSR state that was not saved"));
}

// On AArch64 a call writes nothing to the stack, so no access shows this.
TEST(HandWritten, TheStackPointerStaysInTheFreeStack) {
  const auto moving_by = [](std::uint32_t bytes) {
    return prove_a64(plain_prover(), on_root(Recipe::kStore), [&](a64::Assembler& a, const auto&) {
      a.sub(a64::sp, a64::sp, bytes);
      a.str(a64::x2, a64::ptr(a64::x1));
      a.add(a64::sp, a64::sp, bytes);
      a.ret(a64::x30);
    });
  };
  EXPECT_THAT(moving_by(0x10000), IsProved());
  EXPECT_THAT(moving_by(0x11000), IsRefuted("below the free stack"));
}

// The entry is where this branch leads from the prover's own place for the code.
TEST(HandWritten, ARelativeBranchReachesNoEntry) {
  const Prover prover{VmConfig({.entries = {.safepoint = {Address(0x2e00'0000'1000)}}})};
  const WriteX64 poll = [&](x86::Assembler& a, const asmjit::Label& done) {
    a.test(x86::byte_ptr(x86::rdi, prover.config()->poll_offset), 1);
    a.jz(done);
    a.db(0xe9);
    a.dd(static_cast<std::uint32_t>(0x1000 - a.offset() - 4));
    a.bind(done);
    a.ret();
  };
  EXPECT_THAT(prove_x64(prover, {.recipe = Recipe::kPoll}, poll), IsRefuted("relative branch"));
}

}  // namespace
}  // namespace weir::testing
