find_package(libdeflate REQUIRED)
find_package(simdjson REQUIRED)
find_package(Snappy REQUIRED)
find_package(zstd REQUIRED)
find_library(ISAL isal REQUIRED)
tarn_library(avro USES base LIBRARIES ${ISAL} libdeflate::libdeflate_shared simdjson::simdjson
             Snappy::snappy zstd::libzstd_shared)
