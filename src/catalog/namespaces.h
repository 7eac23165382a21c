// The namespaces of every catalog: those that clients create, and those that mounts stand for.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "catalog/grants.h"
#include "catalog/ledger.h"
#include "catalog/names.h"
#include "catalog/settings.h"

namespace tarn::catalog {

class ForeignCatalogs;

inline constexpr size_t kMaxNamespacePropertyBytes = 1 << 20;

// Throws NameError.
metastore::NamespaceRow GetNamespace(metastore::Connection& db, const NamespaceName& name);

// Safe to share between threads. Its calls block, and throw NameError for an absent namespace.
class Namespaces {
 public:
  // Throws kInvalidArgument if a mount would hide a namespace that clients created.
  Namespaces(const Settings& settings, Ledger& ledger, Grants& grants, ForeignCatalogs& foreign);

  // The last levels of those directly beneath `parent`.
  std::vector<std::string> List(const NamespaceName& parent, const metastore::Range& range);
  StringMap LoadProperties(const NamespaceName& name);

  // The nearest namespace above `name` that exists, or its catalog.
  NamespaceName HomeOfNew(NamespaceName name);
  // Also creates any namespaces above it that are missing. Throws kAlreadyExists.
  void Create(Caller& caller, const NamespaceName& name, const StringMap& properties,
              std::string_view comment = "");
  void EditProperties(Caller& caller, const NamespaceName& name,
                      const std::function<void(StringMap& properties)>& edit);
  // It must be empty. Tables that are dropped and still recoverable do not count.
  void Drop(Caller& caller, const NamespaceName& name);

 private:
  const Settings& settings_;
  Ledger& ledger_;
  Grants& grants_;
  ForeignCatalogs& foreign_;
};

}  // namespace tarn::catalog
