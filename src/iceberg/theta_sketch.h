// Counts distinct values as Apache DataSketches' Theta sketch does, so that engines can merge their
// own sketches with Tarn's.
#pragma once
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace tarn::iceberg {

// Exact up to 4,096 values, and then with a standard error of 1.6%.
class ThetaSketch {
 public:
  // `value` is in Iceberg's binary single-value form.
  void Add(std::string_view value);
  int64_t Estimate() const;
  // The compact, ordered form of serial version 3.
  std::string Serialize() const;

 private:
  int64_t theta_ = INT64_MAX;
  std::set<int64_t> hashes_;  // all of those below theta
  bool saw_empty_ = false;    // DataSketches leaves the empty value out
};

}  // namespace tarn::iceberg
