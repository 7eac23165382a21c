// An engine on local disk, for tests.
#pragma once
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "engine/engine.h"

namespace tarn::engine {

class TestEngine {
 public:
  explicit TestEngine(Settings settings = {}, Presign presign = {})
      : engine(*store, std::move(presign), InFolder(std::move(settings))) {}
  ~TestEngine() { std::filesystem::remove_all(folder); }

  const std::string folder = MakeFolder();
  const std::unique_ptr<ObjectStore> store = OpenStorage();
  Engine engine;

 private:
  static std::string MakeFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "tarn-engine-XXXXXX";
    return mkdtemp(pattern.data());
  }

  Settings InFolder(Settings settings) const {
    settings.scratch_folder = folder + "/scratch";
    return settings;
  }
};

// Workers take a while to start, so tests share them.
inline TestEngine& SharedEngine() {
  static TestEngine shared;
  return shared;
}

// The first cell of a query's result.
inline std::string Cell(Worker& worker, std::string_view sql) {
  return worker.QueryText(sql).at(0).at(0).value_or("NULL");
}

}  // namespace tarn::engine
