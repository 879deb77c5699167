// xbyak's errors. Built for each way of giving XBYAK_NO_EXCEPTION to the adapter and its caller.
#include <gmock/gmock.h>

#include "weir/error.h"
#include "weir/xbyak.h"

namespace weir {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct XbyakRig {
  explicit XbyakRig(std::size_t capacity_bytes, void* mode = Xbyak::DontSetProtectRWE)
      : g(capacity_bytes, mode) {}

  void store() { gc.store(SlotAt{{g.rdi, 16}}, g.rsi); }

  const Entry any{Address(0x1000)};
  const VmConfig config{
      {.barrier = Barrier::kG1, .entries = {.satb_queue_full = any, .card_queue_full = any}}};
  Xbyak::CodeGenerator g;
  XbyakEmitter gc{g, config, {.thread = g.r15, .temps = {g.r10, g.r11}}};
};

std::vector<std::uint8_t> whole_store(std::size_t capacity_bytes,
                                      void* mode = Xbyak::DontSetProtectRWE) {
  XbyakRig rig(capacity_bytes, mode);
  rig.store();
  rig.g.ret();  // so that this program has its own copies of xbyak's functions
  rig.gc.flush_cold_paths();
  return rig.gc.bytes();
}

TEST(XbyakErrors, ABufferThatEndsAtAnyByteIsAnError) {
  const auto emit = [](std::size_t capacity_bytes) {
    XbyakRig rig(capacity_bytes);
    rig.store();
    rig.gc.flush_cold_paths();
    return rig.gc.bytes().size();
  };
  const std::size_t needed_bytes = emit(1 << 16);
  for (std::size_t capacity_bytes = 1; capacity_bytes < needed_bytes; ++capacity_bytes) {
    ASSERT_THAT([&] { emit(capacity_bytes); },
                ThrowsMessage<Error>(HasSubstr("xbyak: code is too big")))
        << capacity_bytes;
    ASSERT_EQ(Xbyak::GetError(), 0);
  }
  EXPECT_EQ(emit(needed_bytes), needed_bytes);
}

TEST(XbyakErrors, ALabelThatIsBoundTwiceIsAnError) {
  XbyakRig rig(4096);
  Xbyak::Label label;
  rig.g.L(label);
  EXPECT_THAT([&] { rig.gc.bind(label); },
              ThrowsMessage<Error>(HasSubstr("xbyak: label is redefined")));
}

TEST(XbyakErrors, AGrowingBufferGivesTheSameBytes) {
  EXPECT_EQ(whole_store(16, Xbyak::AutoGrow), whole_store(1 << 16));
}

#ifdef XBYAK_NO_EXCEPTION
TEST(XbyakErrors, TheCallersOwnErrorIsKeptAndHidesNoneOfWeirs) {
  XbyakRig rig(4096);
  rig.g.align(3);
  ASSERT_EQ(Xbyak::GetError(), Xbyak::ERR_BAD_ALIGN);
  rig.store();
  EXPECT_THAT([] { XbyakRig(1).store(); }, ThrowsMessage<Error>(HasSubstr("code is too big")));
  EXPECT_EQ(Xbyak::GetError(), Xbyak::ERR_BAD_ALIGN);
  Xbyak::ClearError();
}
#endif

}  // namespace
}  // namespace weir
