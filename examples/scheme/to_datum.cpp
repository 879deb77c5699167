#include "to_datum.h"

#include "printer.h"

namespace scheme {
namespace {

// Ends the copy of a circular list, and of one that shares its parts many times over.
constexpr std::uint64_t kMaxItems = 250'000;

struct Copier {
  using Kind = Datum::Kind;

  const Arguments& a;
  const Runtime& runtime = a.runtime;
  std::uint64_t items = 0;
  std::uint64_t text_bytes = 0;

  Datum copy(Value value, int depth) {
    runtime.check_stack();
    if (depth > kMaxNesting) {
      a.fail("the datum is circular, or nested more than " + std::to_string(kMaxNesting) + " deep");
    }
    const Tag tag = tag_of(value);
    if (runtime.is_coroutine(value)) a.fail("a coroutine cannot be a literal");
    if (tag == Tag::kClosure) a.fail("a procedure cannot be a literal: " + excerpt(runtime, value));

    Datum result{.site = a.runtime.call().node->site};
    if (tag == Tag::kPair || value == kNil) {
      for (; tag_of(value) == Tag::kPair; value = runtime.cdr(value)) {
        result.items.push_back(copy(runtime.car(value), depth + 1));
      }
      result.kind = value == kNil ? Kind::kList : Kind::kDottedList;
      if (value != kNil) result.items.push_back(copy(value, depth + 1));
    } else if (tag == Tag::kVector) {
      result.kind = Kind::kVector;
      for (std::uint64_t i = 0; i < runtime.length(value); ++i) {
        result.items.push_back(copy(runtime.mutator().load(runtime.element(value, i)), depth + 1));
      }
    } else if (tag == Tag::kSymbol || tag == Tag::kString) {
      result.kind = tag == Tag::kSymbol ? Kind::kSymbol : Kind::kString;
      result.text = runtime.text_of(value);
    } else {
      result.immediate = value;
    }

    text_bytes += result.text.size();
    if (++items > kMaxItems || text_bytes > kMaxSourceBytes) {
      a.fail("the datum is circular, or too large");
    }
    return result;
  }
};

}  // namespace

Datum to_datum(const Arguments& a, Value value) { return Copier{a}.copy(value, 0); }

}  // namespace scheme
