// A set of row positions in one data file: what a deletion vector holds, in either format.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tarn {

class RowPositions {
 public:
  RowPositions();
  RowPositions(RowPositions&&) noexcept;
  RowPositions& operator=(RowPositions&&) noexcept;
  ~RowPositions();

  // Reads a magic number and a 64-bit Roaring bitmap: the portable form (1681511377), or Delta's
  // older native one (1681511376). Throws kCorrupt.
  static RowPositions Parse(std::string_view bytes);
  // Reads the same between a big-endian length and a CRC-32, as both a Delta .bin file and a
  // Puffin blob frame it. Throws kCorrupt.
  static RowPositions ParseFramed(std::string_view bytes);
  // The portable form, framed.
  std::string SerializeFramed() const;

  void Add(int64_t position);
  bool Contains(int64_t position) const;
  bool IsSubsetOf(const RowPositions& other) const;
  int64_t Count() const;
  // The greatest position, or -1 if there is none.
  int64_t Last() const;
  // Visits the positions in ascending order, some thousands at a time.
  void ForEachRun(const std::function<void(std::span<const int64_t>)>& visit) const;

  bool operator==(const RowPositions& other) const;

 private:
  struct Bitmap;
  std::unique_ptr<Bitmap> bitmap_;
};

}  // namespace tarn
