// Every location is a word of 32 bits, since herd7 has no mixed sizes for x86-64.
#include <algorithm>
#include <array>
#include <map>

#include "verify/proofs/order/events.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

using detail::concat;
using Lines = std::vector<std::string>;

// The instructions of one thread, with the registers that it needs set and the outcome's conditions
// on them.
struct Column {
  Lines code;
  std::map<std::string, std::size_t> address_registers;  // by location
  Lines conditions;
};

// The load of an atomic instruction is written together with the store that follows it.
const Event* atomic_store_after(const Events& events, std::size_t at) {
  if (events[at].kind != Event::Kind::kLoad || events[at].atomicity != Atomicity::kInstruction)
    return nullptr;
  const auto store = std::find_if(
      events.begin() + std::ptrdiff_t(at), events.end(),
      [&](const Event& event) { return event.is(Event::Kind::kStore, events[at].location); });
  return store != events.end() ? &*store : nullptr;
}

// ---- x86-64, which keeps loads in order whatever depends on them

std::string x64_register(std::size_t load, bool is_whole = false) {
  constexpr std::array kNames = {"ax", "bx", "cx", "dx", "si", "di"};
  if (load >= kNames.size()) detail::refuse("a litmus test has too many loads for x86-64");
  return concat(is_whole ? "r" : "%e", kNames[load]);
}

Column x64_column(const Events& events) {
  constexpr std::array kFences = {"mfence", "sfence", "lfence"};
  Column column;
  const auto say = [&](const auto&... pieces) { column.code.push_back(concat(pieces...)); };
  for (std::size_t i = 0; i < events.size(); i++) {
    const Event& event = events[i];
    const std::string place = "(" + event.location + ")";
    const auto data_of = [](const Event& store) {
      return store.copies ? x64_register(*store.copies) : concat("$", store.value);
    };
    if (const Event* store = atomic_store_after(events, i);
        store != nullptr && store->copies == event.load) {
      say("lock addl $0,", place);
    } else if (store != nullptr) {  // a cmpxchg that succeeds is an exchange
      say("movl ", data_of(*store), ",", x64_register(event.load));
      say("xchgl ", x64_register(event.load), ",", place);
    } else if (event.kind == Event::Kind::kLoad) {
      say("movl ", place, ",", x64_register(event.load));
    } else if (event.kind == Event::Kind::kStore && event.atomicity == Atomicity::kNone) {
      say("movl ", data_of(event), ",", place);
    } else if (event.kind == Event::Kind::kFence) {
      say(kFences.at(static_cast<std::size_t>(event.fence)));
    }
  }
  return column;
}

// ---- AArch64. W0 to W9 take loads, X10 to X19 hold addresses, and the rest are scratch.

class A64Column {
 public:
  A64Column(const Events& events, std::size_t thread) : thread_(thread) {
    constexpr std::array kFences = {"DMB ISH", "DMB ISHST", "DMB ISHLD"};
    for (std::size_t i = 0; i < events.size(); i++) {
      const Event& event = events[i];
      if (const Event* paired = atomic_store_after(events, i)) {
        swap(event, *paired);
      } else if (event.kind == Event::Kind::kLoad) {
        load(event);
      } else if (event.kind == Event::Kind::kStore && event.atomicity != Atomicity::kInstruction) {
        store(event);
      } else if (event.kind == Event::Kind::kFence) {
        say(kFences.at(static_cast<std::size_t>(event.fence)));
      } else if (event.kind == Event::Kind::kBranch) {
        const std::string label = concat("L", thread, i);
        say("CBNZ W", *event.source, ",", label);
        say(label, ":");
      }
    }
  }

  Column column;

 private:
  void say(const auto&... pieces) { column.code.push_back(concat(pieces...)); }

  std::string address(const Event& access) {
    auto& registers = column.address_registers;
    const std::size_t base =
        registers.emplace(access.location, 10 + registers.size()).first->second;
    if (!access.source) return concat("[X", base, "]");
    say("EOR W20,W", *access.source, ",W", *access.source);
    say("ADD X21,X", base, ",W20,SXTW");
    return "[X21]";
  }

  std::string data(const Event& store) {
    if (store.copies) return concat("W", *store.copies);
    say("MOV W22,#", store.value);
    return "W22";
  }

  void load(const Event& event) {
    const bool is_exclusive = event.atomicity == Atomicity::kExclusive;
    const char* mnemonic = is_exclusive ? "LDXR" : "LDR";
    if (event.order == Order::kAcquire) mnemonic = is_exclusive ? "LDAXR" : "LDAR";
    if (event.order == Order::kAcquirePc) mnemonic = "LDAPR";
    say(mnemonic, " W", event.load, ",", address(event));
  }

  // An exclusive store is retried until it succeeds, so only that try counts.
  void store(const Event& event) {
    const std::string value = data(event);
    const std::string place = address(event);
    const bool releases = event.order == Order::kRelease;
    if (event.atomicity == Atomicity::kNone)
      return say(releases ? "STLR " : "STR ", value, ",", place);
    const std::size_t status = 23 + column.conditions.size();
    say(releases ? "STLXR W" : "STXR W", status, ",", value, ",", place);
    column.conditions.push_back(concat(thread_, ":X", status, "=0"));
  }

  void swap(const Event& first, const Event& second) {
    const std::string value = data(second);
    say("SWP", first.order == Order::kAcquire ? "A" : "",
        second.order == Order::kRelease ? "L " : " ", value, ",W", first.load, ",", address(first));
  }

  std::size_t thread_;
};

// ---- The file

std::string declarations(const Litmus& test, const std::vector<Column>& columns) {
  std::map<std::string, int> values(test.initial.begin(), test.initial.end());
  for (const Events& events : test.threads) {
    for (const Event& event : events) {
      if (!event.location.empty()) values.emplace(event.location, 0);
    }
  }
  std::string text = "{\n";
  for (const auto& [location, value] : values)
    text += concat("  int ", location, "=", value, ";\n");
  for (std::size_t thread = 0; thread < columns.size(); thread++) {
    for (const auto& [location, base] : columns[thread].address_registers) {
      text += concat("  ", thread, ":X", base, "=", location, ";\n");
    }
  }
  return text + "}\n";
}

std::string table_of(const std::vector<Column>& columns) {
  constexpr std::size_t kCellWidth = 26;
  std::size_t height = 0;
  for (const Column& column : columns) height = std::max(height, column.code.size());
  std::string text;
  for (std::size_t row = 0; row <= height; row++) {
    for (std::size_t thread = 0; thread < columns.size(); thread++) {
      const Lines& code = columns[thread].code;
      std::string cell = row == 0 ? concat("P", thread) : row <= code.size() ? code[row - 1] : "";
      cell.resize(std::max(cell.size(), kCellWidth), ' ');
      text += concat(" ", cell, thread + 1 < columns.size() ? " |" : " ;\n");
    }
  }
  return text;
}

std::string in_herd_syntax(const Observation& seen, Isa isa) {
  const std::string reg = isa == Isa::kX64 ? x64_register(seen.load, true) : concat("X", seen.load);
  const std::string equation =
      concat(seen.thread ? concat(*seen.thread, ":", reg) : seen.location, "=", seen.value);
  return seen.is_equal ? equation : "~(" + equation + ")";
}

}  // namespace

std::string litmus_body(const Litmus& test, Isa isa) {
  std::vector<Column> columns;
  Lines conditions;
  for (const Observation& seen : test.outcome) conditions.push_back(in_herd_syntax(seen, isa));
  for (const Events& events : test.threads) {
    columns.push_back(isa == Isa::kX64 ? x64_column(events)
                                       : A64Column(events, columns.size()).column);
    std::ranges::copy(columns.back().conditions, std::back_inserter(conditions));
  }
  std::string condition;
  for (const std::string& one : conditions) condition += (condition.empty() ? "" : " /\\ ") + one;
  return concat(declarations(test, columns), table_of(columns),
                test.is_allowed ? "exists" : "~exists", " (", condition, ")\n");
}

}  // namespace weir::testing::proofs
