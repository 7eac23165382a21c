// Which keys reach which URL: those assigned to a folder that holds it, or else the environment's.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/keys.h"
#include "storage/routing_store.h"

namespace tarn {

struct Cloud {
  std::string_view type;  // as CREATE STORAGE CREDENTIAL spells it
  std::string_view scheme;
  std::unique_ptr<Keys> (*open)(const KeyOptions& options, const Clock& clock);
  // The options that may be shown, between spaces. Any other is a secret.
  std::string_view public_options;
  // The options that hold a key. With none of them, the keys rest on the server's own identity.
  std::string_view key_options;
  // The client property that names where to fetch fresh credentials.
  std::string_view refresh_property;

  bool IsPublic(std::string_view option) const;
  bool IsKey(std::string_view option) const;
};

std::span<const Cloud> Clouds();
// Throws kUnsupported, also for a local file.
const Cloud& CloudOf(std::string_view url);

// The keys that each cloud's own tools would find. Safe to share between threads.
class EnvironmentKeys {
 public:
  explicit EnvironmentKeys(const Clock& clock) : clock_(clock), slots_(Clouds().size()) {}

  // Opens them on first use.
  const std::shared_ptr<Keys>& For(std::string_view url);

 private:
  struct Slot {
    std::once_flag opened;
    std::shared_ptr<Keys> keys;
  };

  const Clock& clock_;
  std::vector<Slot> slots_;
};

class KeyRing final : public RoutingStore {
 public:
  using Assignments = std::map<std::string, std::shared_ptr<Keys>, std::less<>>;

  // `others` serves the URLs to which no keys are assigned.
  KeyRing(ObjectStore& others, const Clock& clock) : others_(others), environment_(clock) {}

  // Replaces all earlier assignments. Calls in flight end with the keys that they began with.
  void Assign(Assignments by_folder);

  // Returns null for a local file.
  std::shared_ptr<Keys> KeysFor(std::string_view url);

 private:
  StorePtr Route(std::string_view url) override;
  std::shared_ptr<Keys> FindAssigned(std::string_view url) const;

  ObjectStore& others_;
  EnvironmentKeys environment_;
  mutable std::mutex mutex_;
  Assignments assigned_;
};

}  // namespace tarn
