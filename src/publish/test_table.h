// A small Delta table for tests, which remembers what each of its versions holds.
#pragma once
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "publish/publisher.h"
#include "storage/test_store.h"

namespace tarn::publish {

// It has the columns `id` and, as its partition, `part`. No two rows have the same id.
class TestTable {
 public:
  enum class Kind : uint8_t { kPlain, kNeedsCopy };

  // `properties` is the members of a JSON object.
  explicit TestTable(std::string properties = "");

  std::string url() const { return folder_.url() + "/t"; }
  int64_t version() const { return std::ssize(versions_) - 1; }
  ObjectStore& store() const { return *store_; }
  std::vector<std::string> LiveFiles() const;

  // Each of these adds an action to the next commit.
  std::string Add(Kind kind = Kind::kPlain);  // three rows; returns the file's name
  void Remove(const std::string& name);
  void DeleteRow(const std::string& name, int64_t position);
  void AddAgain(const std::string& name);  // as computing statistics does
  void Restore(int64_t version);
  void AddLine(const std::string& action);
  void AddColumn(const std::string& type = "long");
  void ChangeId();
  // Commits a random few of them.
  void CommitAtRandom(std::mt19937& random);
  void Commit();

  // Deletes the data files that the last version does not hold.
  void Vacuum();
  // Deletes all but the view, and starts another table there.
  void Recreate();

  // Succeeds if each snapshot in the metadata file gives the rows of its Delta version.
  testing::AssertionResult IsShownBy(std::string_view metadata_location) const;
  // The same for both the newest file and the hinted one, if there are any.
  testing::AssertionResult HasReadableView() const;
  std::optional<int64_t> HintedVersion() const;
  std::vector<ObjectInfo> ListOutput(std::string_view folder) const;

 private:
  struct File {
    int64_t first_id = 0;
    int64_t size = 0;
    std::set<int64_t> deleted;
    std::string vector;  // the JSON member that names them
  };
  using Files = std::map<std::string, File>;

  void Create();
  void Define();
  void Note(std::string_view action, const std::string& name, const File& file);
  std::optional<std::string> HintedLocation() const;

  const TempFolder folder_{"/dev/shm"};  // thousands of syncs cost nothing there
  const std::unique_ptr<ObjectStore> store_ = OpenStorage();
  const std::string properties_;
  std::string table_id_;
  std::vector<std::string> extra_types_;
  int64_t next_id_ = 0;
  std::string pending_;
  Files live_;
  std::vector<Files> versions_;
};

}  // namespace tarn::publish
