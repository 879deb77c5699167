// The heap knows a function for just as long as ORC holds its code.
#include <thread>

#include "orc/plugin.h"
#include "tests/orc/fixture.h"
#include "tests/orc/session.h"
#include "weir/detail/message.h"
#include "weir/stack_frame.h"

namespace weir::test {
namespace {

class Linking : public testing::Test {
 protected:
  explicit Linking(Collector collector = Collector::kThroughput) : heap(stressed_heap(collector)) {}

  // `name`(thread) gives 7. With @make, the module has two functions that may collect.
  Unit add(Session& session, const std::string& name) const {
    const std::string text = with_prelude("define i64 @" + name + R"((ptr %thread) {
        %cell = call %ref @make(ptr %thread, i64 7)
        %other = call %ref @make(ptr %thread, i64 8)
        %own = call i64 @number(%ref %cell)
        ret i64 %own
      })");
    return session.add({text, OptLevel::kO0, {{"Cell", cell}}}, heap.config());
  }

  bool is_known(Address function) {
    try {
      deoptimize(heap, function, [](const Deoptimization&) { return CallResult(); });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // As attach_to_orc, and keeps count of the functions that the heap knows.
  void attach_counting(Session& session) {
    detail::CodeHost host = detail::CodeHost::of(heap);
    host.register_code = [this](Address start, const CodeInfo& info) {
      if (info.ranges.front().name == "unwelcome") detail::refuse("it is not wanted");
      auto inner = std::make_shared<Registration>(heap.register_code(start, info));
      ++known;
      return Registration([this, inner] { --known; });
    };
    detail::add_plugin(detail::linking_layer_of(session.jit()), host);
  }

  std::uint64_t call(Address function) {
    Mutator mutator(heap);
    return mutator.call(function, mutator.thread());
  }

  Heap heap;
  const Type& cell = define_cell(heap);
  std::atomic<int> known = 0;
};

TEST_F(Linking, RemovingATrackerDropsItsFunctionsAndEndingTheJitTheRest) {
  std::optional<Session> session(std::in_place);
  attach_to_orc(session->jit(), heap);
  const Unit unit = add(*session, "removed");
  add(*session, "kept");
  const Address removed = session->find("removed");
  const Address kept = session->find("kept");
  EXPECT_TRUE(is_known(removed));

  session->remove(unit);
  EXPECT_FALSE(is_known(removed));
  EXPECT_EQ(call(kept), 7U);
  session.reset();
  EXPECT_FALSE(is_known(kept));
}

TEST_F(Linking, TransferredFunctionsGoWithTheirNewTracker) {
  Session session;
  attach_counting(session);
  const Unit from = add(session, "first");
  const Unit to = add(session, "second");
  const Address first = session.find("first");
  session.find("second");
  session.transfer(from, to);
  EXPECT_EQ(known, 4);
  EXPECT_EQ(call(first), 7U);
  session.remove(to);
  EXPECT_EQ(known, 0);
}

TEST_F(Linking, ALinkThatFailsAtAnyStepLeavesNothing) {
  LinkStep step = LinkStep::kNone;
  // LLVM 19's own plugin for unwind data would leave that registered after the last step.
  Session session({.linker = Linker::kBareJitLink});
  attach_counting(session);
  session.add_saboteur(step);
  for (const LinkStep failing : {LinkStep::kFixedUp, LinkStep::kFinalized, LinkStep::kEmitted}) {
    step = failing;
    const std::string name = detail::concat("failed", static_cast<int>(step));
    add(session, name);
    EXPECT_THAT([&] { session.find(name); }, IsRefusedWith("sabotage"));
    EXPECT_EQ(known, 0) << name;
  }
  step = LinkStep::kNone;
  add(session, "last");
  EXPECT_EQ(call(session.find("last")), 7U);
}

TEST_F(Linking, AFunctionThatTheHeapRefusesTakesItsObjectAlong) {
  Session session;
  attach_counting(session);
  add(session, "unwelcome");
  EXPECT_THAT([&] { session.find("unwelcome"); },
              IsRefusedWith("the heap refuses the frame of 'unwelcome': it is not wanted"));
  EXPECT_EQ(known, 0);
}

TEST_F(Linking, AModuleForAnotherHeapIsRefusedThoughItNeverCollects) {
  Heap other(stressed_heap(Collector::kLowPause));
  Session session;
  attach_to_orc(session.jit(), heap);
  session.add({"define void @leaf() { ret void }"}, other.config());
  EXPECT_THAT([&] { session.find("leaf"); }, IsRefusedWith("was lowered for another config"));
}

TEST_F(Linking, OtherCodeAndItsStackMapsAreLeftAlone) {
  Session session;
  attach_counting(session);
  session.add({R"(
    declare void @llvm.experimental.stackmap(i64, i32, ...)
    define i64 @plain(ptr %thread) {
      call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i32 0, i32 0, i32 2, i32 3, ptr %thread)
      ret i64 7
    })",
               OptLevel::kLowered},
              heap.config());
  EXPECT_EQ(call(session.find("plain")), 7U);
  EXPECT_EQ(known, 0);
}

TEST_F(Linking, RuntimeDyldIsRefused) {
  Session session({.linker = Linker::kRuntimeDyld});
  EXPECT_THAT([&] { attach_to_orc(session.jit(), heap); },
              IsRefusedWith("does not link with JITLink"));
}

class ConcurrentLinking : public Linking, public testing::WithParamInterface<Collector> {
 protected:
  ConcurrentLinking() : Linking(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Orc, ConcurrentLinking,
                         testing::Values(Collector::kThroughput, Collector::kLowPause));

// Each thread's code is likely to be linked where another's has just been removed.
TEST_P(ConcurrentLinking, ThreadsCompileRunAndRemoveWhileOthersCollect) {
  Session session({.compile_threads = 2});
  attach_counting(session);
  const auto work = [&](int thread) {
    for (int round = 0; round < 8; ++round) {
      const std::string name = detail::concat("f", thread, "_", round);
      const Unit unit = add(session, name);
      EXPECT_EQ(call(session.find(name)), 7U);
      session.remove(unit);
    }
  };
  {
    const std::array threads{std::jthread(work, 0), std::jthread(work, 1), std::jthread(work, 2)};
  }
  EXPECT_EQ(known, 0);
}

}  // namespace
}  // namespace weir::test
