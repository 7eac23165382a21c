// The Hilbert curve, which visits every cell of a grid and only ever steps to a neighbour.
#pragma once
#include <cstdint>
#include <vector>

namespace tarn::maintain {

// For a grid of 2^bits cells a side: the place on the curve of each cell. A cell's number is its
// coordinates side by side, the first in the highest bits.
std::vector<uint32_t> HilbertPlaces(int dimensions, int bits);

}  // namespace tarn::maintain
