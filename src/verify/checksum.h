// A running checksum of 64-bit words. It tells accidents apart, and does not resist forgery.
#pragma once
#include <cstdint>

#include "schema/row_positions.h"

namespace tarn::verify {

// Each step is one-to-one in both arguments, so a change to a single word always shows.
constexpr uint64_t Mix(uint64_t checksum, uint64_t word) {
  checksum = ((checksum ^ word) + 0x2545F4914F6CDD1D) * 0x9E3779B97F4A7C15;
  return checksum ^ (checksum >> 32);
}

// Zero for no rows.
inline uint64_t Checksum(const RowPositions& rows) {
  uint64_t checksum = 0;
  rows.ForEachRun([&](std::span<const int64_t> run) {
    for (const int64_t position : run) checksum = Mix(checksum, position);
  });
  return checksum;
}

}  // namespace tarn::verify
