tarn_library(jobs USES base catalog)
