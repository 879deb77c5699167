// Hand-written allocation: the bounds of the TLAB, and publication.
#include "tests/prove/hand_written.h"

namespace weir::testing {
namespace {

constexpr std::uint64_t kTypeAddress = 0x1000;
const Stub kAllocate16{.recipe = Recipe::kAllocate,
                       .type = {Address(kTypeAddress), LayoutHelper::instance(16)}};

// Weir's heap sets the end to 0, so that the next allocation calls it.
TEST(HandWritten, ATlabMayEndBelowItsTop) {
  const VmSpec& vm = *plain_prover().config();
  const auto allocate = [&](bool subtracts) {
    return prove_x64(plain_prover(), kAllocate16,
                     [&](x86::Assembler& a, const asmjit::Label& slow) {
                       a.mov(x86::rax, x86::ptr(x86::rdi, vm.tlab_top_offset));
                       a.mov(x86::rdx, x86::ptr(x86::rdi, vm.tlab_end_offset));
                       a.lea(x86::rcx, x86::ptr(x86::rax, 16));
                       if (subtracts) a.sub(x86::rdx, x86::rax);
                       subtracts ? a.cmp(x86::rdx, 16) : a.cmp(x86::rdx, x86::rcx);
                       a.jb(slow);
                       a.mov(x86::ptr(x86::rdi, vm.tlab_top_offset), x86::rcx);
                       a.mov(x86::qword_ptr(x86::rax), kTypeAddress);
                       a.mov(x86::qword_ptr(x86::rax, 8), 0);
                       a.ret();
                       a.bind(slow);
                       a.mov(x86::esi, kTypeAddress);
                       a.mov(x86::rax, vm.entries.allocate_instance.address.bits());
                       a.jmp(x86::rax);
                     });
  };
  EXPECT_THAT(allocate(false), IsProved());
  EXPECT_THAT(allocate(true), IsRefuted("outside the memory"));
}

// A collection may have given the old TLAB's pages back.
TEST(HandWritten, ATlabDoesNotOutlastACall) {
  const VmSpec& vm = *plain_prover().config();
  const auto allocate = [&](bool reads_after) {
    const Stub stub{.recipe = Recipe::kAllocate,
                    .type = {Address(kTypeAddress), LayoutHelper::instance(16, true)}};
    return prove_x64(plain_prover(), stub, [&](x86::Assembler& a, const asmjit::Label& chosen) {
      using namespace x86;
      a.push(rbx);
      a.mov(rbx, ptr(rdi, vm.tlab_top_offset));
      a.cmp(rbx, ptr(rdi, vm.tlab_end_offset));
      a.jb(chosen);
      a.mov(rbx, rsp);
      a.bind(chosen);
      if (!reads_after) a.mov(cl, ptr(rbx));
      a.mov(esi, kTypeAddress);
      a.mov(rax, vm.entries.allocate_instance.address.bits());
      a.call(rax);
      if (reads_after) a.mov(cl, ptr(rbx));
      a.pop(rbx);
      a.ret();
    });
  };
  EXPECT_THAT(allocate(false), IsProved());
  EXPECT_THAT(allocate(true), IsRefuted("outside the memory"));
}

// The slow path comes first, and its fence does nothing for the fast one.
TEST(HandWritten, ANewObjectIsFencedOnItsOwnPath) {
  const VmSpec& vm = *plain_prover().config();
  const auto allocate = [&](std::uint32_t slow_fence, std::uint32_t fast_fence) {
    return prove_a64(plain_prover(), kAllocate16,
                     [&](a64::Assembler& a, const asmjit::Label& fast) {
                       a.mov(a64::x1, kTypeAddress);
                       a.ldp(a64::x2, a64::x3, a64::ptr(a64::x0, vm.tlab_top_offset));
                       a.add(a64::x4, a64::x2, 16);
                       a.cmp(a64::x4, a64::x3);
                       a.b_ls(fast);
                       a.stp(a64::x29, a64::x30, a64::ptr_pre(a64::sp, -16));
                       a.mov(a64::x2, vm.entries.allocate_instance.address.bits());
                       a.blr(a64::x2);
                       a.ldp(a64::x29, a64::x30, a64::ptr_post(a64::sp, 16));
                       dmb(a, slow_fence);
                       a.ret(a64::x30);
                       a.bind(fast);
                       a.str(a64::x4, a64::ptr(a64::x0, vm.tlab_top_offset));
                       a.stp(a64::x1, a64::xzr, a64::ptr(a64::x2));
                       dmb(a, fast_fence);
                       a.mov(a64::x0, a64::x2);
                       a.ret(a64::x30);
                     });
  };
  using namespace a64::Predicate::DB;
  EXPECT_THAT(allocate(kISHLD, kISHST), IsProved());
  EXPECT_THAT(allocate(kISHST, kISHLD), IsRefuted("no StoreStore fence"));
}

}  // namespace
}  // namespace weir::testing
