tarn_library(maintain USES base schema storage table engine)

# spark_submit.cc includes the job as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS spark_job.py)
file(READ spark_job.py job)
file(GENERATE OUTPUT spark_job.inc CONTENT "R\"job(${job})job\"")
set_source_files_properties(spark_submit.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
