//! Whole jobs on Slurm, YARN, S3 and HDFS.
