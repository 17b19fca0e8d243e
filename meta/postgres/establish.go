package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/meta/kv"
)

// tables creates a lake's tables. An entry's value may quote a row, which a purge must erase, so the planner keeps no samples of values.
var tables = []string{
	"CREATE TABLE lake (id text PRIMARY KEY, format integer NOT NULL, data text NOT NULL)",
	"CREATE TABLE entries (key bytea PRIMARY KEY, value bytea NOT NULL)",
	"ALTER TABLE entries ALTER value SET STATISTICS 0",
	"CREATE TABLE updates (revision bigint PRIMARY KEY, id bigint NOT NULL, sweeps bigint NOT NULL)",
	"CREATE UNLOGGED TABLE leases (holder bigint NOT NULL, claim bigint NOT NULL, name text NOT NULL, first bigint NOT NULL, last bigint NOT NULL)",
	"CREATE INDEX ON leases (name)",
	"CREATE INDEX ON leases (claim)",
	noteNewLake,
}

// Establish returns the lake at an address. If there is none, it creates the given lake, and calls prepare before the
// commit. Other callers wait meanwhile. After kv.ErrInDoubt, the lake may have been created.
func Establish(ctx context.Context, address Address, lake Lake, prepare func() error) (found Lake, err error) {
	timeout, err := retry.Timeout()
	if err != nil {
		return found, err
	}
	s, err := newStore(address, "schema "+address.schema, lake.Format, timeout)
	if err != nil {
		return found, err
	}
	defer func() { go s.transactions.Close(); go s.holders.Close() }()
	t := &tx{store: s, ctx: ctx, isUpdate: true, hasChanged: true}
	var hasSchema, hasLake bool
	t.conn, err = s.start(ctx, s.transactions, func(batch *pgx.Batch) {
		batch.Queue("BEGIN")
		batch.Queue("SELECT pg_advisory_xact_lock($1)", s.updateLock())
		queueRow(batch, `
			SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
				EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = 'lake')`,
			[]any{address.schema}, &hasSchema, &hasLake)
	})
	if err != nil {
		return found, err
	}
	defer t.rollBack()
	if hasLake {
		err = t.exchange(func(batch *pgx.Batch) {
			queueRow(batch, "SELECT id, format, data FROM lake", nil, &found.ID, &found.Format, &found.Data)
		})
		return found, err
	}
	statements := tables
	if !hasSchema { // a role that has been given a schema may lack the right to create one
		statements = append([]string{"CREATE SCHEMA " + pgx.Identifier{address.schema}.Sanitize()}, tables...)
	}
	for _, statement := range statements {
		_ = t.exchange(func(batch *pgx.Batch) { batch.Queue(statement) }) // the next exchange returns the error
	}
	err = t.exchange(func(batch *pgx.Batch) {
		batch.Queue("INSERT INTO lake VALUES ($1, $2, $3)", lake.ID, lake.Format, lake.Data)
	})
	if err == nil {
		err = prepare()
	}
	if err == nil {
		err = t.commit()
	}
	return lake, err
}

// SetFormat changes the lake's format number, if the transaction commits.
func (s *Store) SetFormat(in kv.Tx, format int) error {
	t := in.(*tx)
	t.hasChanged = true
	return t.exchange(func(batch *pgx.Batch) { batch.Queue("UPDATE lake SET format = $1", format) })
}

// Identity identifies the cluster, the database and the table that hold the lake. A restored dump has another identity,
// wherever it goes. A promoted standby keeps the identity, and so does a server with a new address.
func (s *Store) Identity(ctx context.Context) (string, error) {
	return askValue[string](ctx, s, s.transactions, `
		SELECT concat_ws('/', system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()), 'lake'::regclass::oid)
		FROM pg_control_system()`)
}
