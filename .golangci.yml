version: "2"
run:
  build-tags: [hdfs] # the tests that scripts/engines runs on a cluster
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usetesting]
  settings:
    depguard:
      rules:
        fuse:
          files: ["!**/fusefs/*.go"]
          deny: [{ pkg: github.com/hanwen/go-fuse, desc: only fusefs speaks FUSE }]
        bbolt:
          files: ["!**/meta/*.go", "!**/migrate/*_test.go"] # these tests build the states that older releases left
          deny: [{ pkg: go.etcd.io/bbolt, desc: only meta knows the database }]
        pgx:
          files: ["!**/meta/postgres/*.go", "!**/migrate/*_test.go"]
          deny: [{ pkg: github.com/jackc, desc: only postgres speaks to that server }]
        aws:
          files: ["!**/internal/storage/s3/*.go"]
          deny: [{ pkg: github.com/aws, desc: only s3 speaks to that server }]
        hadoop:
          files: ["!**/internal/storage/hdfs/*.go"]
          deny:
            - { pkg: github.com/colinmarc/hdfs, desc: only hdfs speaks to that server }
            - { pkg: github.com/jcmturner, desc: only hdfs speaks Kerberos }
        backends:
          files: ["!**/internal/storage/backends/*.go"]
          deny:
            - { pkg: lakefs-mount/internal/storage/s3, desc: open a store with package backends }
            - { pkg: lakefs-mount/internal/storage/hdfs, desc: open a store with package backends }
        duckdb:
          files: ["!**/internal/sql/duck/*.go"]
          deny: [{ pkg: github.com/duckdb, desc: "only duck knows DuckDB, and builds without it" }]
        parquet:
          files: ["!**/parquetio/*.go"]
          deny: [{ pkg: github.com/parquet-go/parquet-go, desc: only parquetio knows the format }]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
