tarn_library(derived USES base avro schema storage iceberg table engine catalog query)
