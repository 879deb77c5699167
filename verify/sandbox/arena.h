// Pages at chosen addresses, between guard pages, whose every byte is compared.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "verify/random.h"
#include "weir/detail/alignment.h"
#include "weir/value.h"

namespace weir::testing {

using detail::align_down;
using detail::align_up;

// Like a pointer, a const Arena has a fixed place and a changing content.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Maps the pages of a range, filled with noise. False if something else is there.
  bool claim(Address begin, std::uint64_t size_bytes);
  // Makes the page of `address` fault, unless it is in use.
  void guard(Address address);
  // Ends the claims: guards their neighbours, and takes their content as the state to reset to.
  void seal();
  // Applies to whole pages.
  void set_writable(Address begin, std::uint64_t size_bytes, bool writable) const;
  // Sets every byte of the range's pages.
  void fill_pages(Address begin, std::uint64_t size_bytes, std::uint8_t byte) const;

  void reset() const;
  // Takes the present content as the expected one.
  void expect_this() const;
  bool is_as_expected(Address begin, std::uint64_t size_bytes) const;
  // The addresses of the bytes that are not as expected, ascending.
  std::vector<Address> differences() const;
  // Copies what is expected at a claimed address.
  std::uint64_t expected(Address address, std::uint32_t size_bytes) const;

 private:
  Address page_of(Address address) const {
    return Address(align_down(address.bits(), page_bytes_));
  }
  bool map(Address page, int protection) const;

  const std::uint64_t page_bytes_;
  std::map<Address, std::size_t> pages_;  // to the page's offset in the two images
  std::vector<Address> guards_;
  std::vector<std::uint8_t> initial_;
  mutable std::vector<std::uint8_t> expected_;
  Random noise_{0};
};

}  // namespace weir::testing
