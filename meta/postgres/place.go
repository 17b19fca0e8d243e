package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Place identifies the cluster, the database and the table that hold the lake. A dump that is restored
// has another, wherever it goes. A standby that is promoted has the same, and so has a server with a new address.
func (s *Store) Place(ctx context.Context) (place string, err error) {
	err = s.ask(ctx, s.transactions, func(batch *pgx.Batch) {
		queueRow(batch, `
			SELECT concat_ws('/', system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()), 'lake'::regclass::oid)
			FROM pg_control_system()`, nil, &place)
	})
	return place, err
}
