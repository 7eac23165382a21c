find_package(ZLIB REQUIRED)
tarn_library(catalog USES base avro storage delta iceberg metastore publish table maintain federation reverse LIBRARIES ZLIB::ZLIB)
