// Collections see through each shape of frame that LLVM makes.
#include "tests/orc/fixture.h"
#include "weir/detail/message.h"

namespace weir::test {
namespace {

using detail::concat;
using Frames = OrcTest;
WEIR_ORC_SUITE(Frames);

// `name`(thread, n) gives n + ... + 1. Each frame holds a Cell, and a pointer into it.
std::string summing(std::string_view head, std::string_view name, std::string_view attributes,
                    std::string_view locals = "%local = alloca i64") {
  return concat("define ", head, " i64 @", name, "(ptr %thread, i64 %n) noinline ", attributes,
                R"( {
      )",
                locals, R"(
      store volatile i64 %n, ptr %local
      %is_last = icmp eq i64 %n, 0
      br i1 %is_last, label %last, label %more
    last:
      ret i64 0
    more:
      %cell = call %ref @make(ptr %thread, i64 16)
      %offset = call i64 @number(%ref %cell)
      %inside = getelementptr i8, %ref %cell, i64 %offset
      store i64 %n, %ref %inside
      %less = sub i64 %n, 1
      %rest = call i64 @)",
                name, R"((ptr %thread, i64 %less)
      %by_base = call i64 @number(%ref %cell)
      %by_derived = load volatile i64, %ref %inside
      %by_local = load volatile i64, ptr %local
      %both = and i64 %by_base, %by_derived
      %all = and i64 %both, %by_local
      %sum = add i64 %rest, %all
      ret i64 %sum
    }
  )");
}

TEST_P(Frames, OfEachShapeKeepTheirReferences) {
  const std::map<std::string, std::string> shapes{
      {"plain", summing("", "plain", "")},
      {"no_unwind", summing("", "no_unwind", "nounwind")},
      {"rare", summing("", "rare", "cold")},
      {"apart", summing("", "apart", R"(section ".text.apart")")},
      {"small", summing("", "small", "minsize optsize")},
      {"weak", summing("weak_odr", "weak", "")},
      {"linked", summing("", "linked", R"("frame-pointer"="all")")},
      {"aligned", summing("", "aligned", "", "%local = alloca i64, align 64")},
      {"large", summing("", "large", "", "%local = alloca [9000 x i64]")},
      {"dynamic", summing("", "dynamic", "", "%m = add i64 %n, 1 \n %local = alloca i64, i64 %m")},
      {"dynamic_aligned",
       summing("", "dynamic_aligned", "",
               "%fixed = alloca i64, align 64 \n store volatile i64 0, ptr %fixed \n"
               "%m = add i64 %n, 1 \n %local = alloca i64, i64 %m")}};
  std::string text;
  for (const auto& [name, function] : shapes) text += function;
  jit.add(with_prelude(text), std::get<OptLevel>(GetParam()));
  for (const auto& [name, function] : shapes)
    EXPECT_EQ(mutator.call(jit.find(name), mutator.thread(), 6), 21U) << name;
  EXPECT_GE(heap.statistics().young_collections + heap.statistics().full_collections,
            6 * shapes.size());
}

TEST_P(Frames, PassReferencesOnTheStack) {
  std::string parameters, makes, adds = "%sum0 = add i64 0, 0\n";
  constexpr int kCount = 14;
  for (int i = 1; i <= kCount; ++i) {
    parameters += concat(", %ref %c", i);
    makes += concat("%c", i, " = call %ref @make(ptr %thread, i64 ", 1 << i, ")\n");
    adds += concat("%n", i, " = call i64 @number(%ref %c", i, ")\n %sum", i, " = add i64 %sum",
                   i - 1, ", %n", i, "\n");
  }
  const std::string text =
      concat("define i64 @add(ptr %thread", parameters, R"() noinline {
        call void @weir.use_thread(ptr %thread)
        call void @collect(ptr %thread)
      )",
             adds, "ret i64 %sum", kCount, R"(
      }
      define i64 @main(ptr %thread) {
      )",
             makes, "%inner = call i64 @add(ptr %thread", parameters, ")\n", adds,
             "%both = add i64 %inner, %sum", kCount, "\n ret i64 %both }");
  EXPECT_EQ(run(text), 2 * ((2U << kCount) - 2));
}

TEST_P(Frames, KeepEachLaneOfAVector) {
  EXPECT_EQ(run(R"(
    define void @link(ptr %thread, %ref %from, %ref %to) noinline {
      call void @weir.use_thread(ptr %thread)
      %source = getelementptr i8, %ref %from, i64 8
      %pair = load <2 x %ref>, %ref %source, align 8
      call void @collect(ptr %thread)
      %target = getelementptr i8, %ref %to, i64 8
      store <2 x %ref> %pair, %ref %target, align 8
      ret void
    }
    define i64 @main(ptr %thread) { ret i64 0 })"),
            0U);
  const Type& pair = heap.define_type("Pair", {ref("left"), ref("right")});
  const Root from(heap, mutator.allocate(pair));
  const Root to(heap, mutator.allocate(pair));
  for (const char* name : {"left", "right"}) {
    const Ref leaf = mutator.allocate(cell);
    mutator.store(from.ref(), pair.field(name), leaf);
  }
  mutator.call<void>(jit.find("link"), mutator.thread(), from.ref(), to.ref());
  for (const char* name : {"left", "right"})
    EXPECT_EQ(mutator.load_ref(to.ref(), pair.field(name)),
              mutator.load_ref(from.ref(), pair.field(name)));
}

// Left to itself, LLVM would call the Cell.
TEST_P(Frames, CallTheCodeOfAClosureThatIsAStruct) {
  EXPECT_EQ(run(R"(
    define i64 @code(ptr %thread, %ref %cell) {
      call void @weir.use_thread(ptr %thread)
      call void @collect(ptr %thread)
      %own = call i64 @number(%ref %cell)
      ret i64 %own
    }
    define weak {%ref, ptr} @close(ptr %thread, i64 %number) noinline {
      %cell = call %ref @make(ptr %thread, i64 %number)
      %closure = insertvalue {%ref, ptr} {%ref null, ptr @code}, %ref %cell, 0
      ret {%ref, ptr} %closure
    }
    define weak i64 @apply(ptr %thread, {%ref, ptr} %closure) noinline {
      %cell = extractvalue {%ref, ptr} %closure, 0
      %code = extractvalue {%ref, ptr} %closure, 1
      %result = call i64 %code(ptr %thread, %ref %cell)
      ret i64 %result
    }
    define i64 @main(ptr %thread) {
      %passed = call {%ref, ptr} @close(ptr %thread, i64 40)
      %first = call i64 @apply(ptr %thread, {%ref, ptr} %passed)
      %returned = call {%ref, ptr} @close(ptr %thread, i64 2)
      %cell = extractvalue {%ref, ptr} %returned, 0
      %code = extractvalue {%ref, ptr} %returned, 1
      %second = call i64 %code(ptr %thread, %ref %cell)
      %sum = add i64 %first, %second
      ret i64 %sum
    })"),
            42U);
}

TEST_P(Frames, AlternateWithThoseOfAsmjitAndCpp) {
  define_bounce();
  const Address main = compile(R"(
    declare i64 @bounce(ptr, ptr, i64)
    define i64 @through_cpp(ptr %thread, i64 %n) {
      call void @weir.use_thread(ptr %thread)
      %cell = call %ref @make(ptr %thread, i64 10)
      %rest = call i64 @hook(ptr %thread, i64 %n)
      %own = call i64 @number(%ref %cell)
      %sum = add i64 %rest, %own
      ret i64 %sum
    }
    define i64 @main(ptr %thread, i64 %n) {
      %cell = call %ref @make(ptr %thread, i64 1)
      %rest = call i64 @bounce(ptr %thread, ptr @through_cpp, i64 %n)
      %own = call i64 @number(%ref %cell)
      %sum = add i64 %rest, %own
      ret i64 %sum
    })");
  hook = [&](Mutator& caller, std::uint64_t n) {
    return n == 0 ? 0 : caller.call(main, caller.thread(), n - 1);
  };
  EXPECT_EQ(mutator.call(main, mutator.thread(), 3), 4 * 1011U);
}

TEST_P(Frames, OfAWeakFunctionAreThoseOfTheDefinitionThatWon) {
  const std::string shared = summing("linkonce_odr", "shared", "");
  for (const char* name : {"first", "second"}) {
    jit.add(with_prelude(concat(shared, "define i64 @", name, R"((ptr %thread) {
        %sum = call i64 @shared(ptr %thread, i64 4)
        ret i64 %sum
      })")),
            std::get<OptLevel>(GetParam()));
    EXPECT_EQ(mutator.call(jit.find(name), mutator.thread()), 10U);
  }
}

class ConservativeFrames : public OrcTest {
 protected:
  ConservativeFrames() : OrcTest(options()) {}

  static HeapOptions options() {
    HeapOptions options = stressed_heap(std::get<Collector>(GetParam()));
    options.conservative_stacks = true;
    return options;
  }
};
WEIR_ORC_SUITE(ConservativeFrames);

TEST_P(ConservativeFrames, LieBetweenNativeFramesThatPin) {
  const Address main = compile(summing("", "main", ""));
  const volatile std::uint64_t bits = mutator.allocate(cell).address().bits();
  Ref(Address(bits)).at<std::uint64_t>(16) = 77;
  EXPECT_EQ(mutator.call(main, mutator.thread(), 6), 21U);
  EXPECT_EQ(number_of(Ref(Address(bits))), 77U);
}

}  // namespace
}  // namespace weir::test
