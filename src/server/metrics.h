// What /metrics reports, in Prometheus' text format.
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "catalog/catalog.h"

namespace tarn::derived {
class Sanitiser;
}

namespace tarn::server {

class Plans;

// Safe to share between threads.
class Metrics {
 public:
  Metrics(const catalog::Catalog& catalog, Plans& plans, const derived::Sanitiser& sanitiser);
  ~Metrics();

  // Counts one answered request.
  using Meter = std::function<void(int status, std::chrono::nanoseconds took)>;
  Meter MeterFor(const std::string& route);

  // Reads no storage, but takes time in proportion to the number of tables.
  std::string Text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::server
