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

// InitOptions are the options of Init. Credentials come from the usual variables and files of PostgreSQL and AWS.
type InitOptions struct {
	// Meta is a URL like postgres://user@host/database?schema=name. If it is empty, the metadata is in the folder.
	Meta string
	// Data is a URL like s3://bucket/prefix or hdfs://namenode/path.
	// If it is empty, the files are in the folder, or wherever the lake at Meta has them.
	Data string
	// CacheSize, if set, replaces DefaultCacheSize for all users of the folder. It needs Meta or Data.
	CacheSize int64
	Notice    func(text string) // may be nil
}

// InitResult describes a lake after Init.
type InitResult struct {
	// Meta and Data are URLs with no credentials, or the names of folders inside the lake.
	Meta string `json:"meta"`
	Data string `json:"data"`
	// Created is false if the lake existed already.
	Created bool `json:"created"`
}

// Init makes dir the folder of a lake with no tables. If Meta holds a lake already, dir becomes another way to that lake.
// Repeating it changes nothing but the cache's size, and the address of a database that has moved.
func Init(ctx context.Context, dir string, options InitOptions) (InitResult, error) {
	settings, created, err := lake.Init(ctx, dir, lake.InitOptions(options))
	return InitResult{settings.Meta, settings.Data, created}, err
}

// Dir returns the absolute path of the lake's folder.
func (l *Lake) Dir() string { return l.engine().Dir }

// DefaultCacheSize is the size of a lake's cache, in bytes, unless SetCache gives another. It is 8 GiB.
const DefaultCacheSize = lake.DefaultCacheSize

// SetCache says where the files of FS keep what they have fetched from a server and the merged files of
// Hudi tables, and how many bytes of those. An empty dir means _cache in the lake, or if that cannot be written, a
// folder of the user's own. A size of 0 means the size that Init was given, or else DefaultCacheSize.
func (l *Lake) SetCache(dir string, size int64) error { return l.engine().SetCache(dir, size) }

// Settle waits until each commit that any process had begun to save has failed or is durable.
// After ErrOutcomeUnknown, the history then tells whether the write committed.
func (l *Lake) Settle(ctx context.Context) error { return l.engine().WaitForCommits(ctx) }

// TakeOver makes this copy of a lake with servers the one that may write and vacuum. All other copies get ErrCopy from then on.
// This copy does not gain what they have committed since it was made. wasCopy reports whether its writes were refused until now.
func (l *Lake) TakeOver(ctx context.Context) (wasCopy bool, err error) {
	return l.engine().TakeOver(ctx)
}

// Tables describes every table, ordered by name.
func (l *Lake) Tables(ctx context.Context) ([]Info, error) { return l.engine().Tables(ctx) }

// DroppedInfo describes a table as it was when it was dropped. It embeds an [Info], and has the time of the drop as the [Timestamp] Dropped.
type DroppedInfo = lake.DroppedInfo

// DroppedTables describes the tables that Undrop can bring back, the last to be dropped first.
func (l *Lake) DroppedTables(ctx context.Context) ([]DroppedInfo, error) {
	return l.engine().DroppedTables(ctx)
}

// convertAll returns the public form of each element. A nil slice stays nil, as its JSON differs from that of an empty one.
func convertAll[From, To any](from []From, convert func(From) To) (to []To) {
	if from != nil {
		to = make([]To, len(from))
	}
	for i := range from {
		to[i] = convert(from[i])
	}
	return to
}
