find_package(simdjson REQUIRED)
tarn_library(delta USES storage schema LIBRARIES simdjson::simdjson)
