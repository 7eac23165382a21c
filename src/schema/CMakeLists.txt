find_package(libdeflate REQUIRED)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
tarn_library(schema USES base LIBRARIES libdeflate::libdeflate_shared roaring::roaring
  simdjson::simdjson)
