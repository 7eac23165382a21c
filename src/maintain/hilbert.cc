#include "maintain/hilbert.h"

#include <span>

namespace tarn::maintain {
namespace {

// Skilling, "Programming the Hilbert curve" (2004): undo each level's turn, from the coarsest down.
// What is left, read across the axes, is the Gray code of the place.
uint32_t PlaceOf(std::span<uint32_t> axes, int bits) {
  uint32_t gray = 0;
  for (int level = bits - 1; level >= 0; --level) {
    const uint32_t finer = (1U << level) - 1;
    for (uint32_t& axis : axes) {
      const uint32_t bit = (axis >> level) & 1U;
      const uint32_t swapped = bit == 0 ? (axes[0] ^ axis) & finer : 0;
      axes[0] ^= bit == 0 ? swapped : finer;
      axis ^= swapped;
      gray = (gray << 1) | bit;
    }
  }
  for (int shift = 1; shift < 32; shift *= 2) gray ^= gray >> shift;
  return gray;
}

}  // namespace

std::vector<uint32_t> HilbertPlaces(int dimensions, int bits) {
  std::vector<uint32_t> places(size_t{1} << (dimensions * bits));
  std::vector<uint32_t> axes(dimensions);
  for (uint32_t cell = 0; cell < places.size(); ++cell) {
    for (int i = 0; i < dimensions; ++i) {
      axes[i] = (cell >> ((dimensions - 1 - i) * bits)) & ((1U << bits) - 1);
    }
    places[cell] = PlaceOf(axes, bits);
  }
  return places;
}

}  // namespace tarn::maintain
