"""Files wherever they lie: listing, compression, S3 and HDFS, and the atomic commit."""
