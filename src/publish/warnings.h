// What a table's readers should know, by topic. Warnings are kept in the view's properties, so a
// sync that has nothing to do still gives them.
#pragma once
#include <array>
#include <string_view>

namespace tarn::publish::warning {

// These follow from the table's definition and its place.
inline constexpr std::string_view kVoid = "void";
inline constexpr std::string_view kCollations = "collations";
inline constexpr std::string_view kFormat3 = "format-3";
inline constexpr std::string_view kDoublePartitions = "double-partitions";
inline constexpr std::string_view kSettings = "settings";
inline constexpr std::string_view kBuckets = "buckets";
inline constexpr std::string_view kReservedNames = "reserved-names";

// These follow from files, and stay until one version replaces every file.
inline constexpr std::string_view kCopies = "copies";
inline constexpr std::string_view kOldLists = "old-lists";
inline constexpr std::string_view kOldMaps = "old-maps";
inline constexpr std::string_view kInt96 = "int96";
inline constexpr std::string_view kInt96Range = "int96-range";
inline constexpr std::string_view kNullType = "null-type";
inline constexpr std::string_view kTimeZone = "time-zone";
inline constexpr std::string_view kOutsideFiles = "outside-files";
inline constexpr std::string_view kViewTypes = "view-types";
inline constexpr std::array kOfFiles = {kCopies,   kOldLists, kOldMaps,      kInt96,    kInt96Range,
                                        kNullType, kTimeZone, kOutsideFiles, kViewTypes};

// This one sets a property that earlier snapshots need too, so it stays.
inline constexpr std::string_view kNewEncodings = "new-encodings";

}  // namespace tarn::publish::warning
