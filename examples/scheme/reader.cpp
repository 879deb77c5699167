#include "reader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>

namespace scheme {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_control(unsigned char c) { return c < ' '; }

// Drops a byte-order mark, and makes every line end in \n alone.
std::string normalized(const Site& site, std::string_view text) {
  if (text.find('\0') != text.npos) fail_syntax(site, "a NUL byte; save the file as UTF-8 text");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string result;
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') result += c == '\r' ? '\n' : c;
    previous = c;
  }
  return result;
}

class Reader {
 public:
  Reader(std::string_view file, std::string_view text) : site_{file}, rest_(text) {}

  std::vector<Datum> all() {
    std::vector<Datum> data;
    while (skip_blanks(0)) data.push_back(datum(0));
    return data;
  }

 private:
  using Kind = Datum::Kind;

  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    if (c == '\n') ++site_.line;
    return c;
  }

  bool accept(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  // Skips white space and comments, and says whether any text is left.
  bool skip_blanks(int depth) {
    while (!rest_.empty()) {
      if (std::strchr(" \t\n\f\v", rest_.front()) != nullptr) {
        take();
      } else if (accept(";")) {
        while (!rest_.empty() && rest_.front() != '\n') take();
      } else if (accept("#|")) {
        skip_block_comment();
      } else if (accept("#;")) {
        datum(depth + 1);
      } else if (!accept(kNoBreakSpace)) {
        return true;
      }
    }
    return false;
  }

  void skip_block_comment() {
    const Site start = site_;
    for (int open = 1; open > 0;) {
      if (rest_.empty()) fail_syntax(start, "this comment is never closed");
      const int change = accept("#|") ? 1 : accept("|#") ? -1 : 0;
      if (change == 0) take();
      open += change;
    }
  }

  Datum datum(int depth) {
    if (depth > kMaxNesting) {
      fail_syntax(site_, "nested more than " + std::to_string(kMaxNesting) + " deep");
    }
    if (!skip_blanks(depth)) fail_syntax(site_, "unexpected end of file");
    if (accept("(")) return sequence(Kind::kList, ")", depth);
    if (accept("[")) return sequence(Kind::kList, "]", depth);
    if (accept("#(")) return sequence(Kind::kVector, ")", depth);
    if (accept("\"")) return string();
    if (!accept("'")) return atom();

    Datum quoted{Kind::kList, site_};
    quoted.items.push_back({.kind = Kind::kSymbol, .site = site_, .text = "quote"});
    quoted.items.push_back(datum(depth + 1));
    return quoted;
  }

  Datum sequence(Kind kind, std::string_view closer, int depth) {
    Datum list{kind, site_};
    bool has_tail = false;
    while (skip_blanks(depth)) {
      if (accept(closer)) return list;
      if (has_tail) fail_syntax(site_, "only one datum may follow a dot");
      has_tail = kind == Kind::kList && !list.items.empty() && token() == "." && accept(".");
      Datum item = datum(depth + 1);
      if (has_tail && (item.kind == Kind::kList || item.kind == Kind::kDottedList)) {
        // (a . (b c)) is (a b c).
        list.kind = item.kind;
        std::ranges::move(item.items, std::back_inserter(list.items));
      } else {
        if (has_tail) list.kind = Kind::kDottedList;
        list.items.push_back(std::move(item));
      }
    }
    fail_syntax(list.site, "this list is never closed");
  }

  Datum string() {
    Datum result{Kind::kString, site_};
    while (!rest_.empty()) {
      const char c = take();
      if (c == '"') return result;
      result.text += c == '\\' && !rest_.empty() ? escaped(take()) : c;
    }
    fail_syntax(result.site, "this string is never closed");
  }

  char escaped(char c) const {
    const std::size_t index = std::string_view("ntr\\\"").find(c);
    if (index == std::string_view::npos) fail_syntax(site_, std::string("unknown escape \\") + c);
    return "\n\t\r\\\""[index];
  }

  // The text up to the next delimiter.
  std::string_view token() const {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\n\f\v()[]\";'`,"));
    return word.substr(0, word.find(kNoBreakSpace));
  }

  Datum atom() {
    const std::string word(token());
    if (accept("`") || accept(",")) fail_syntax(site_, "quasiquote is not supported");
    if (word.empty() || word == ".") fail_syntax(site_, std::string("unexpected ") + take());
    if (std::ranges::any_of(word, is_control)) fail_syntax(site_, "a control character");
    accept(word);

    if (word == "#t" || word == "#true") return {Kind::kImmediate, site_, kTrue};
    if (word == "#f" || word == "#false") return {Kind::kImmediate, site_, kFalse};
    if (word[0] == '#') fail_syntax(site_, word + " is not supported");
    const bool is_number = is_digit(word[std::strchr("+-.", word[0]) != nullptr ? 1 : 0]);
    if (is_number) return {Kind::kImmediate, site_, number(word)};
    return {.kind = Kind::kSymbol, .site = site_, .text = word};
  }

  Value number(const std::string& word) const {
    std::int64_t result = 0;
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data() + (word[0] == '+' ? 1 : 0), end, result);
    if (stop != end) fail_syntax(site_, word + " is not a whole number");
    if (error != std::errc() || result < kMinFixnum || result > kMaxFixnum) {
      fail_syntax(site_, word + " does not fit in a fixnum");
    }
    return fixnum(result);
  }

  Site site_;
  std::string_view rest_;
};

}  // namespace

std::vector<Datum> read_all(std::string_view file, std::string_view text) {
  return Reader(file, normalized({file}, text)).all();
}

std::vector<Datum> read_file(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 4096> block{};
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
    if (text.size() > kMaxSourceBytes) throw BadInput(file + ": larger than 16 MiB");
  }
  if (!stream.eof()) throw BadInput(file + ": " + std::strerror(errno));
  return read_all(file, text);
}

}  // namespace scheme
