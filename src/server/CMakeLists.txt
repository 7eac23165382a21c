find_package(OpenSSL REQUIRED)
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
tarn_library(server USES base catalog derived jobs sql LIBRARIES OpenSSL::SSL ${PROMETHEUS})
