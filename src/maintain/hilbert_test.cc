#include "maintain/hilbert.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace tarn::maintain {
namespace {

int Distance(uint32_t a, uint32_t b, int bits) {
  int distance = 0;
  for (const uint32_t mask = (1U << bits) - 1; (a | b) != 0; a >>= bits, b >>= bits) {
    distance += std::abs(static_cast<int>(a & mask) - static_cast<int>(b & mask));
  }
  return distance;
}

TEST(HilbertPlaces, VisitsEachCellOnceAndStepsOnlyToNeighbours) {
  for (const auto& [dimensions, bits] : {std::pair{2, 1}, {2, 6}, {3, 4}, {4, 3}}) {
    const std::vector<uint32_t> places = HilbertPlaces(dimensions, bits);
    std::vector<uint32_t> cells(places.size(), UINT32_MAX);
    for (uint32_t cell = 0; cell < places.size(); ++cell) cells.at(places[cell]) = cell;
    for (size_t i = 1; i < cells.size(); ++i) {
      ASSERT_EQ(Distance(cells[i - 1], cells[i], bits), 1) << dimensions << " axes, step " << i;
    }
  }
}

}  // namespace
}  // namespace tarn::maintain
