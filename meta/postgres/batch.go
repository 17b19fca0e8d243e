package postgres

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// send runs a batch in one round trip. pgx's own SendBatch would first prepare each statement that is new to the connection,
// which doubles the round trips of a short command. Its modes without that step send bytes as hex.
func send(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	var encoded pgconn.Batch
	for _, query := range batch.QueuedQueries {
		values, formats := make([][]byte, len(query.Arguments)), make([]int16, len(query.Arguments))
		for i, argument := range query.Arguments {
			var err error
			if values[i], formats[i], err = encode(conn.TypeMap(), argument); err != nil {
				return err
			}
		}
		encoded.ExecParams(query.SQL, values, nil, formats, []int16{pgtype.BinaryFormatCode})
	}
	results := batchResults{conn.PgConn().ExecBatch(ctx, &encoded), conn.TypeMap()}
	for _, query := range batch.QueuedQueries {
		if !results.NextResult() {
			return cmp.Or(results.Close(), io.ErrUnexpectedEOF)
		}
		var err error
		if query.Fn != nil {
			err = query.Fn(results)
		} else {
			_, err = results.Exec()
		}
		if err != nil {
			return cmp.Or(results.Close(), err)
		}
	}
	return results.Close()
}

// encode encodes an argument whose type the server infers. Numbers go as text, which suits any width.
func encode(types *pgtype.Map, argument any) (value []byte, format int16, err error) {
	switch argument := argument.(type) {
	case []byte:
		return argument, pgtype.BinaryFormatCode, nil
	case [][]byte:
		value, err = types.Encode(pgtype.ByteaArrayOID, pgtype.BinaryFormatCode, argument, nil)
		return value, pgtype.BinaryFormatCode, err
	case []int64:
		value, err = types.Encode(pgtype.Int8ArrayOID, pgtype.BinaryFormatCode, argument, nil)
		return value, pgtype.BinaryFormatCode, err
	}
	return fmt.Append([]byte{}, argument), pgtype.TextFormatCode, nil // nil would be null
}

// batchResults is the pgx.BatchResults that the callbacks of a batch read. Each of its methods reads the current statement's result.
type batchResults struct {
	*pgconn.MultiResultReader
	types *pgtype.Map
}

func (r batchResults) Exec() (pgconn.CommandTag, error) { return r.ResultReader().Close() }

func (r batchResults) Query() (pgx.Rows, error) {
	return pgx.RowsFromResultReader(r.types, r.ResultReader()), nil
}

func (r batchResults) QueryRow() pgx.Row {
	return firstRow{pgx.RowsFromResultReader(r.types, r.ResultReader())}
}

func (batchResults) Tx() pgx.Tx { return nil }

type firstRow struct{ rows pgx.Rows }

func (r firstRow) Scan(results ...any) error {
	_, err := pgx.CollectOneRow(r.rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(results...) })
	return err
}
