// What the statements on catalogs, schemas and tables share.
#pragma once
#include <chrono>
#include <functional>
#include <future>
#include <memory>

#include "sql/statement.h"

namespace tarn::sql {

// For IF EXISTS and IF NOT EXISTS: runs `work`, and if `allowed`, lets it fail with `code`.
inline Result Unless(bool allowed, ErrorCode code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!allowed || error.code() != code) throw;
  }
  return {};
}

inline void Authorize(Session& session, catalog::Action action, const catalog::Securable& object) {
  session.catalog.access().Authorize(session.caller, action, object);
}

inline bool MaySee(const Session& session, const catalog::Securable& object) {
  return session.catalog.access().Allows(session.caller, catalog::Action::kBrowse, object);
}

// Throws unless the caller may browse this schema or catalog, and it exists.
void Browse(Session& session, const catalog::NamespaceName& name);

// "[a=1, b=2]"
std::string PropertiesText(const StringMap& properties);

// Waits for the outcome of a call that `start` makes to a mount or a Delta table.
template <typename T>
T Await(const catalog::Catalog& catalog, const std::function<void(catalog::Callback<T>)>& start) {
  const auto promise = std::make_shared<std::promise<catalog::Outcome<T>>>();
  auto future = promise->get_future();
  start([promise](const catalog::Outcome<T>& outcome) { promise->set_value(outcome); });
  // A catalog that has stopped answers no one.
  while (future.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (catalog.stopping()) throw catalog::ShuttingDown();
  }
  catalog::Outcome<T> outcome = future.get();
  if (outcome.error) throw Error(*outcome.error);
  return std::move(outcome.value);
}

}  // namespace tarn::sql
