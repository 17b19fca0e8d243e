"""A local Spark with no connector, on the mount and on plain files."""
