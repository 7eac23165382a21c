tarn_library(iceberg USES avro storage schema)
