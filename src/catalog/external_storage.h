// Storage credentials and external locations: the keys that the server holds, and the folders that
// they open.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/access.h"
#include "catalog/context.h"
#include "catalog/vault.h"
#include "metastore/storage_queries.h"
#include "storage/key_ring.h"

namespace tarn::catalog {

// Of each kind.
inline constexpr size_t kMaxExternalObjects = 10'000;
inline constexpr size_t kMaxCredentialBytes = 64 << 10;

struct StorageCredential {
  metastore::CredentialRow row;
  const Cloud* cloud = nullptr;
  // Its options. A secret one has no value.
  std::map<std::string, std::optional<std::string>> shown;
  std::shared_ptr<Keys> keys;
};

using ExternalLocation = metastore::LocationRow;

// All of them at one moment, by folded name.
struct ExternalObjects {
  std::map<std::string, StorageCredential> credentials;
  std::map<std::string, ExternalLocation> locations;
  std::map<std::string, std::string, std::less<>> location_names;  // by URL

  // These throw kNotFound.
  const StorageCredential& Credential(std::string_view name) const;
  const ExternalLocation& Location(std::string_view name) const;

  // These return null if there is none.
  const StorageCredential* CredentialOf(const ExternalLocation& location) const;
  const ExternalLocation* Holding(std::string_view url) const;
  const ExternalLocation* Beneath(std::string_view url) const;
};

// Safe to share between threads. Each change authorises itself and blocks.
class ExternalStorage {
 public:
  // Gives `ring` each location's keys, now and after every change.
  ExternalStorage(const Context& context, Ledger& ledger, Grants& grants, const Access& access,
                  const Vault& vault, KeyRing& ring);

  // A new pointer after each change. Never blocks.
  std::shared_ptr<const ExternalObjects> Current() const;

  void CreateCredential(Caller& caller, const std::string& name, std::string_view type,
                        const KeyOptions& options, std::string_view comment);
  // Replaces them all, so that nobody can turn a secret which they do not know to another use.
  void SetOptions(Caller& caller, const std::string& name, const KeyOptions& options);
  void RenameCredential(Caller& caller, const std::string& name, const std::string& to);
  void DropCredential(Caller& caller, const std::string& name);

  void CreateLocation(Caller& caller, const std::string& name, std::string_view url,
                      const std::optional<std::string>& credential, std::string_view comment);
  // With `force`, which is for admins, tables may be left outside every location.
  void SetUrl(Caller& caller, const std::string& name, std::string_view url, bool force);
  void SetCredential(Caller& caller, const std::string& name, const std::string& credential);
  void RenameLocation(Caller& caller, const std::string& name, const std::string& to);
  void DropLocation(Caller& caller, const std::string& name, bool force);

 private:
  using Connection = metastore::Connection;
  using Objects = std::shared_ptr<const ExternalObjects>;

  std::string Seal(Caller& caller, const Cloud& cloud, const KeyOptions& options) const;
  void CheckPlace(Caller& caller, const ExternalLocation& location,
                  const StorageCredential* credential) const;
  void RequireAdmin(Caller& caller, std::string_view what) const;
  void CheckVacated(Connection& db, const ExternalLocation& location, std::string_view kept) const;
  [[nodiscard]] std::unique_lock<std::mutex> BeginChange();
  void Write(Caller& caller, const metastore::Metastore::Work& work);
  void Reload(Connection& db);

  const Context& context_;
  Ledger& ledger_;
  Grants& grants_;
  const Access& access_;
  const Vault& vault_;
  KeyRing& ring_;

  std::mutex change_mutex_;  // held from a change's first look until it shows
  Objects checked_;          // what that look saw
  mutable std::mutex mutex_;
  Objects current_ = std::make_shared<ExternalObjects>();
};

}  // namespace tarn::catalog
