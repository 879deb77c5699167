#include "printer.h"

#include "program.h"

namespace scheme {
namespace {

constexpr std::size_t kExcerptBytes = 60;

struct Printer {
  const Runtime& runtime;
  Style style;
  std::size_t max_bytes = SIZE_MAX;
  std::string text = {};

  bool is_full() const { return text.size() > max_bytes; }

  void print(Value value) {
    if (is_full()) return;
    runtime.check_stack();
    switch (tag_of(value)) {
      case Tag::kPair:
        return print_list(value);
      case Tag::kVector:
        return print_vector(value);
      case Tag::kString:
        return print_string(runtime.text_of(value));
      case Tag::kFixnum:
        text += std::to_string(number_of(value));
        return;
      case Tag::kSymbol:
        text += runtime.text_of(value);
        return;
      case Tag::kClosure:
        text += "#<procedure " + runtime.procedure_of(value).name + ">";
        return;
      case Tag::kSpecial:
        text += std::array{"#f", "#t", "()", "#<unspecified>"}.at(payload_of(value));
    }
  }

  void print_list(Value list) {
    // `behind` follows at half the speed, so the two meet only in a cycle.
    Value behind = list;
    for (std::uint64_t i = 0; tag_of(list) == Tag::kPair && !is_full(); ++i) {
      text += i == 0 ? '(' : ' ';
      print(runtime.car(list));
      list = runtime.cdr(list);
      if (i % 2 == 1) behind = runtime.cdr(behind);
      if (list == behind && max_bytes == SIZE_MAX) throw Failure("cannot print a circular list");
    }
    if (list != kNil) {
      text += " . ";
      print(list);
    }
    text += ')';
  }

  void print_vector(Value vector) {
    text += "#(";
    for (std::uint64_t i = 0; i < runtime.length(vector) && !is_full(); ++i) {
      if (i > 0) text += ' ';
      print(runtime.mutator().load(runtime.element(vector, i)));
    }
    text += ')';
  }

  void print_string(const std::string& string) {
    if (style == Style::kDisplay) {
      text += string;
      return;
    }
    text += '"';
    for (const char c : string) {
      const std::size_t escape = std::string_view("\n\t\r\\\"").find(c);
      text += escape == string.npos ? std::string{c} : std::string{'\\', "ntr\\\""[escape]};
    }
    text += '"';
  }
};

}  // namespace

std::string to_text(const Runtime& runtime, Value value, Style style) {
  Printer printer{runtime, style};
  printer.print(value);
  return std::move(printer.text);
}

std::string excerpt(const Runtime& runtime, Value value) {
  Printer printer{runtime, Style::kWrite, kExcerptBytes};
  printer.print(value);
  return printer.is_full() ? printer.text.substr(0, kExcerptBytes) + "..." : printer.text;
}

}  // namespace scheme
