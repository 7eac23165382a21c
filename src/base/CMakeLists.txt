find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
find_library(XXHASH xxhash REQUIRED)
tarn_library(base LIBRARIES fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads ${XXHASH})

find_package(spdlog REQUIRED)
target_link_libraries(tarn_base PRIVATE spdlog::spdlog)

find_library(CURL curl REQUIRED)
target_link_libraries(tarn_base PRIVATE ${CURL})
