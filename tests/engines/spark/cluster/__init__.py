"""A standalone cluster with two workers and no mount, on the catalog of a lake on PostgreSQL and S3."""
