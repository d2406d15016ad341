//! S3 and HDFS, against real services.
