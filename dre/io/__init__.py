"""Sources, formats and partitions: bytes in and out."""
