// Which of the heap's pages are needed, and which may be resident.
#pragma once

#include <cstdint>

#include "src/base/function_ref.h"
#include "src/space/reservation.h"

namespace weir::detail {

// A page is *needed* from claim() to drop(). It is *committed* from claim() until trim() gives it
// back, so a page that is dropped and claimed again costs no system call. It reads as zero
// until it is first claimed, and again once it has been given back. Where regions are smaller than
// the system's pages, a region stands for a page.
class PageMap {
 public:
  PageMap(Reservation& heap, std::uint64_t region_bytes);

  std::uint64_t unit_bytes() const { return std::uint64_t{1} << shift_; }
  std::uint64_t needed_bytes() const { return needed_.count << shift_; }
  std::uint64_t committed_bytes() const { return committed_.count << shift_; }

  // ---- These take each page that the span touches.

  void claim(Span span);
  // For pages that are about to be faulted in, or may have been.
  void commit(Span span) { committed_.add(touched(span)); }
  std::uint64_t needed_bytes(Span span) const { return needed_.count_in(touched(span)) << shift_; }
  // What claim() would add.
  std::uint64_t cost_bytes(Span span) const;
  bool has_committed(Span span) const { return committed_.count_in(touched(span)) != 0; }
  bool is_zero(Span span) const { return written_.count_in(touched(span)) == 0; }
  // Calls `visit` with the parts of the span that are needed.
  void for_each_needed(Span span, FunctionRef<void(Span)> visit) const;

  // Takes the pages that lie wholly within the span.
  void drop(Span span) { needed_.remove(covered(span)); }
  // Gives unneeded pages back to the system, from `top` down, until at most `keep_bytes` are
  // committed or none is left.
  void trim(std::uint64_t keep_bytes, Address top);
  void trim(std::uint64_t keep_bytes) { trim(keep_bytes, address_of(committed_.end)); }

  // Gives back all from `begin` on, of which none is needed.
  void trim_from(Address begin);

  void check() const;

 private:
  // Page numbers.
  struct Pages {
    std::uint64_t first;
    std::uint64_t end;
  };
  struct Bitmap {
    std::uint64_t* words;
    std::uint64_t count = 0;
    std::uint64_t end = 0;  // no bit from here on has ever been set

    bool has(std::uint64_t page) const { return (words[page / 64] >> page % 64 & 1) != 0; }
    std::uint64_t count_in(Pages pages) const;
    void add(Pages pages);
    void remove(Pages pages);
  };

  Pages touched(Span span) const;
  Pages covered(Span span) const;
  Address address_of(std::uint64_t page) const { return base_ + (page << shift_); }
  std::uint64_t* map_bitmap(Reservation& heap) const;
  void give_back(Pages pages);

  Address base_;
  int shift_;
  Bitmap needed_;
  Bitmap committed_;
  Bitmap written_;
};

}  // namespace weir::detail
