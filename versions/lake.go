package versions

import (
	"context"

	"lakefs-mount/internal/external"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
)

// Lake is a set of tables in one folder, or on the servers that the folder names: see Init.
type Lake read.TreeHandle

func (l *Lake) engine() *read.Tree { return read.TreeOf(l) }

func wrapLake(l *lake.Lake, err error) (*Lake, error) {
	if err != nil {
		return nil, err
	}
	return (*Lake)(read.NewTree(l, new(external.Attachments)).Handle()), nil
}

// Open opens the lake in dir. If there is none, the error wraps ErrNotFound.
func Open(dir string) (*Lake, error) { return wrapLake(lake.Open(dir)) }

// OpenOrNew opens the lake in dir. If there is none, it returns an empty lake,
// which appears on disk with the first table that is created in it.
func OpenOrNew(dir string) (*Lake, error) { return wrapLake(lake.OpenOrNew(dir)) }

// Close ends the lake's leases and background work, and frees its files and connections. Call it once the other calls
// have returned, the files of FS are closed and any mount has ended. Later calls on the lake, its tables and its
// rows fail with ErrClosed. Close may be repeated. Every commit is durable by then, so its error is always nil.
func (l *Lake) Close() error {
	l.engine().Close()
	return nil
}

// IsLake reports whether dir is the folder of a lake.
func IsLake(dir string) bool { return lake.IsLake(dir) }

// InitOptions are the options of Init.
type InitOptions = lake.InitOptions

// InitResult describes a lake after Init.
type InitResult = lake.InitResult

// Init makes dir the folder of a lake with no tables. If Meta holds a lake already, dir becomes another way to that lake.
// Repeating it changes nothing but the cache's size, and the address of a database that has moved.
func Init(ctx context.Context, dir string, options InitOptions) (InitResult, error) {
	return lake.Init(ctx, dir, options)
}

// Dir returns the absolute path of the lake's folder.
func (l *Lake) Dir() string { return l.engine().Dir }

// DefaultCacheSize is the size of a lake's cache, in bytes, unless SetCache gives another.
const DefaultCacheSize = lake.DefaultCacheSize

// SetCache says where the files of FS keep the rows that they have merged and what they have fetched
// from S3, and how many bytes of those. An empty dir means _cache in the lake, or if that cannot be written, a
// folder of the user's own. A size of 0 means the size that Init was given, or else DefaultCacheSize.
func (l *Lake) SetCache(dir string, size int64) error { return l.engine().SetCache(dir, size) }

// TakeOver makes this the one copy of a lake with servers that may write and vacuum; all others get ErrCopy from then on.
// It does not gain what they have committed since it was copied. It reports whether it had been refused until now.
func (l *Lake) TakeOver(ctx context.Context) (wasCopy bool, err error) {
	return l.engine().TakeOver(ctx)
}

// Tables describes every table, ordered by name.
func (l *Lake) Tables(ctx context.Context) ([]Info, error) { return l.engine().Tables(ctx) }

// DroppedInfo describes a table as it was when it was dropped.
type DroppedInfo = lake.DroppedInfo

// DroppedTables describes the tables that Undrop can bring back, the last to be dropped first.
func (l *Lake) DroppedTables(ctx context.Context) ([]DroppedInfo, error) {
	return l.engine().DroppedTables(ctx)
}
