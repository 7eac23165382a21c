// Walks the maps by column id that an entry holds as Avro arrays. Both throw kCorrupt.
#pragma once
#include <string_view>

#include "avro/binary.h"

namespace tarn::iceberg {

// Calls `visit(int64_t field_id, int64_t count)`.
template <typename Visit>
void ForEachCount(std::string_view array, Visit&& visit) {
  if (array.empty()) return;
  avro::Decoder in(array);
  in.ReadItems([&] {
    const int64_t field_id = in.ReadLong();
    visit(field_id, in.ReadLong());
  });
}

// Calls `visit(int64_t field_id, std::string_view bound)`.
template <typename Visit>
void ForEachBound(std::string_view array, Visit&& visit) {
  if (array.empty()) return;
  avro::Decoder in(array);
  in.ReadItems([&] {
    const int64_t field_id = in.ReadLong();
    visit(field_id, in.ReadBytes());
  });
}

}  // namespace tarn::iceberg
