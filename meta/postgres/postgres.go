// Package postgres keeps a lake's metadata and leases in one schema of a PostgreSQL database. It is
// the only user of pgx. docs/reference/format.md specifies the tables.
//
// Updates run one at a time, under an advisory lock, and a View is a snapshot. So all transactions are serializable.
// PostgreSQL's own serializable level would abort some under contention, and each would have to be safe to repeat. The
// lock is held for only a few round trips, since a write does its heavy work first.
//
// A round trip carries as much as it can: a batch of statements, the neighbours of the entries that are read, and the rollback of the last View.
//
// Locks and leases belong to a connection, and have no expiry time. A killed process frees them at once, and waiters are served in
// order without polling. The server ends the connection of a machine that has been silent for the timeout. Each such session has a
// number that is never used again, and a kv.Fenced transaction checks that the number is still held.
//
// If the reply to a commit is lost, the writer looks the commit up. The error is kv.ErrInDoubt only if the server cannot be asked.
//
// Every error of the server is a storage.ErrUnavailable that keeps only the text of its cause. Otherwise a missing
// socket would pass for a missing table, and a repair would take an outage for damage.
package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
)

// Lake is the row of the table "lake", which identifies the lake in a schema.
type Lake struct {
	ID     string
	Format int
	Data   string // where its objects are
}

// Store is the metadata of one lake. It connects when it is used.
type Store struct {
	address Address
	id      string // of the lake
	format  int    // the newest format that this release can use
	timeout time.Duration
	users   int // Opens less Closes, guarded by opened

	// The pool transactions is small. To avoid a deadlock, code that holds one of its connections
	// never waits for a second one. It may wait for a connection of holders.
	transactions, holders *pgxpool.Pool
	updating              chan struct{} // keeps the writers that wait for the update lock from taking all connections
	leases                leaseState
	pooler                poolerCheck
	connecting            atomic.Pointer[chan struct{}] // closed when ConnectAhead has finished
	parked                parking
	recent                recentRevision
	cache                 atomic.Pointer[entryCache]
}

var (
	_ kv.Store       = (*Store)(nil)
	_ lease.Registry = (*Store)(nil)
)

// opened has the stores of the process, so that a program which opens a lake many times shares its connections.
var opened = struct {
	sync.Mutex
	stores map[storeKey]*Store
}{stores: map[storeKey]*Store{}}

type storeKey struct {
	address Address
	id      string
	format  int
}

// Open returns the store of a lake. Its transactions fail if the schema holds another lake, or one of a newer format.
func Open(address Address, id string, format int) (*Store, error) {
	opened.Lock()
	defer opened.Unlock()
	key := storeKey{address, id, format}
	s := opened.stores[key]
	if s == nil {
		timeout, err := retry.Timeout()
		if err != nil {
			return nil, err
		}
		if s, err = newStore(address, id, format, timeout); err != nil {
			return nil, err
		}
		opened.stores[key] = s
	}
	s.users++
	return s, nil
}

// Close undoes one Open. The last Close ends all leases and connections, and waits for transactions and locks that are in use.
func (s *Store) Close() {
	opened.Lock()
	s.users--
	isLast := s.users == 0
	if isLast {
		delete(opened.stores, storeKey{s.address, s.id, s.format})
	}
	opened.Unlock()
	if !isLast {
		return
	}
	s.leases.mutex.Lock()
	clear(s.leases.groups)
	s.leases.endSession()
	s.leases.mutex.Unlock()
	if conn := s.unpark(); conn != nil { // any others are rolled back when their time is up
		s.rollBack(context.Background(), conn)
	}
	s.transactions.Close()
	s.holders.Close()
}

func newStore(address Address, id string, format int, timeout time.Duration) (*Store, error) {
	const mostTransactions, mostHolders = 6, 1000
	s := &Store{address: address, id: id, format: format, timeout: timeout, updating: make(chan struct{}, 1)}
	s.leases.groups, s.parked.conns = map[*leaseGroup]bool{}, map[*pgxpool.Conn]*time.Timer{}
	config, err := s.readConfig()
	if err != nil {
		return nil, err
	}
	config.BeforeConnect, config.AfterConnect = s.refresh, s.configure
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // start repeats the first statement instead
	config.MaxConnIdleTime, config.HealthCheckPeriod = timeout/2, timeout/4
	pool := func(most int32) (*pgxpool.Pool, error) {
		own := config.Copy()
		own.MaxConns = most
		return pgxpool.NewWithConfig(context.Background(), own)
	}
	if s.transactions, err = pool(mostTransactions); err == nil {
		s.holders, err = pool(mostHolders)
	}
	return s, err
}

// lockOf returns the key of the advisory lock for a name. It includes the lake's id, since all lakes in a database share the keys.
func (s *Store) lockOf(name string) int64 { return int64(xxh3.HashString(s.id + "/" + name)) }

// updateLock is held by an Update from its start to its commit. No other lock has the empty name.
func (s *Store) updateLock() int64 { return s.lockOf("") }

// afterUpdates makes the rest of a batch wait for any Update that has begun.
func (s *Store) afterUpdates(batch *pgx.Batch) {
	batch.Queue("SELECT pg_advisory_xact_lock_shared($1)", s.updateLock())
}

// Verify implements kv.Store. The server checks its own pages as it reads them, so this only makes sure that they are read again.
func (s *Store) Verify(context.Context) error {
	s.cache.Store(nil)
	return nil
}

// SetReserve implements kv.Store. The server manages its own disk.
func (*Store) SetReserve(bool) {}
