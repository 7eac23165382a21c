// Keeps a vacuum apart from whatever brings a table's old files back into use.
#pragma once
#include <string>

namespace tarn::table {

// Waits until no other in this process holds the table at `location`.
class DeletionLock {
 public:
  explicit DeletionLock(std::string location);
  DeletionLock(const DeletionLock&) = delete;
  DeletionLock& operator=(const DeletionLock&) = delete;
  ~DeletionLock();

 private:
  std::string location_;
};

}  // namespace tarn::table
