find_package(ZLIB REQUIRED)
tarn_library(catalog USES base storage delta iceberg metastore publish LIBRARIES ZLIB::ZLIB)
