// Turns a call that ends in a callback into one that blocks.
#pragma once
#include <chrono>
#include <functional>
#include <future>
#include <memory>

#include "catalog/catalog.h"

namespace tarn::catalog {

// Waits for the outcome of a call that `start` makes to a mount or a Delta table.
template <typename T>
T Await(const Catalog& catalog, const std::function<void(Callback<T>)>& start) {
  const auto promise = std::make_shared<std::promise<Outcome<T>>>();
  auto future = promise->get_future();
  start([promise](const Outcome<T>& outcome) { promise->set_value(outcome); });
  // A catalog that has stopped answers no one.
  while (future.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (catalog.stopping()) throw ShuttingDown();
  }
  Outcome<T> outcome = future.get();
  if (outcome.error) throw Error(*outcome.error);
  return std::move(outcome.value);
}

}  // namespace tarn::catalog
