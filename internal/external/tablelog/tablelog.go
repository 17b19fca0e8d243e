// Package tablelog is the interface between the lake and the log of an external table format. A format implements Reader.
//
// A Reader never writes to its source. It describes a version as the lake describes its own: as Parquet files and deletion vectors. What
// it cannot describe exactly is an error. A Reader, and everything that it returns, is safe for concurrent use.
package tablelog

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// Reader follows one table.
type Reader interface {
	// Log returns the history with every finished commit. While the table is unchanged, it costs a
	// few stats or requests, and returns the same Log. What it has to assume, it tells the context's base.Notifier once.
	Log(ctx context.Context) (Log, error)
}

// Options configures a Reader. A format ignores the options that it has no use for.
type Options struct {
	ShowsMetaColumns bool         // keep the format's own columns, such as Hudi's _hoodie_ columns
	InstantIndex     InstantIndex // numbers the commits of a format that has no version numbers
	Cache            *view.Cache  // holds files that the reader derives, such as merged Hudi logs
	MetadataFile     string       // names the one metadata file to read of an Iceberg table, in place of the newest
}

// Log is a table's history at one moment. The caller must not change what its methods return.
type Log interface {
	// Epoch is the same in a Reader's later logs for as long as each version number means the same rows. Results are cached by it.
	Epoch() uint64
	// Versions returns the versions that the log can still describe, always including the newest. Their data files may be gone. The other
	// methods accept only these versions.
	Versions() manifest.SpanSet
	// Commit returns a version's commit, without replaying the log.
	Commit(ctx context.Context, version int64) (Commit, error)
	Version(ctx context.Context, version int64) (*Version, error)
	// Diff returns what a commit did to files, and is fastest for ascending versions. If it needs the previous version and the log can no
	// longer describe that, the error is a *GoneError.
	Diff(ctx context.Context, version int64) (*Diff, error)
}

// Commit is what a log records about the commit that made a version.
type Commit struct {
	Time      int64  // in microseconds. A later commit may have an earlier one
	Operation string // in lower case
	Instant   string // Hudi's name for the commit, or Iceberg's snapshot id
	User      string
	Message   string
	Predicate string
}

// Columns is the schema of a version.
type Columns struct {
	// Schema has passed Validate. Its field ids are unique and above 0, but may differ in another version.
	Schema schema.Schema
	Naming *manifest.Naming
	// Coercer is set if the format converts old values to a new type differently from a native table.
	Coercer view.Coercer
	// These name columns of Schema. A key is not guaranteed to be unique.
	PartitionBy, Key, Precombine []string
	// Rules names, in words, what the format's writers check or fill in beyond the schema.
	Rules []string
}

// Version is the columns and files of a version.
//
// Each file has a Foreign, and an Object that identifies its bytes. Its Time and its Seq, which orders the files, are above 0 and the same
// in every version. Its Bitmap is nil or a view.GivenBitmap, and its Rows may be manifest.Uncounted.
type Version struct {
	// An integer column that may have a null is Masked.
	Columns
	Files []manifest.File
}

// Diff is the files that one commit removed and added. It has none for a commit that only rearranged rows.
type Diff struct {
	// Before is the zero value for a table's first commit.
	Before, After Columns
	// A file whose deletion vector has changed is in both lists. The same row may be in a removed file and in an added file.
	Removed, Added []manifest.File
	// Rewrites means that the commit removed files, even if it only rearranged their rows. It matters only with column mapping.
	Rewrites bool
	// IsAltered means that the columns changed before the commit wrote, so that a row which it only copied is no change.
	IsAltered bool
	// IsExact means that a row in both a removed and an added file counts as deleted and inserted, as in the format's own change feed.
	IsExact bool
	// ChangeData has the commit's change data files, if it wrote any. Their column view.ChangeColumn has the kind of each change.
	ChangeData []manifest.File
}

// Checkable is a manifest.Foreign that a log names whether or not its files still exist.
type Checkable interface {
	// RequiredFiles returns the names of the files that reading it takes.
	RequiredFiles() []string
}

// GoneError means that a version has lost files of its log or of its data.
type GoneError struct {
	Version int64
	Reason  string // names a file, if one is to blame
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("v%d is gone from the source: %s", e.Version, e.Reason)
}

// Unsupported returns the error for a table that needs an unsupported feature, given by the format's own name for it.
func Unsupported(folder fmt.Stringer, feature string) error {
	return fmt.Errorf("%s uses %s, which is not supported, so its rows cannot be read here; have its own engine write a copy without that", folder, feature)
}

// ColumnsOf gives fields their ids, and validates them as a schema.
func ColumnsOf(fields []schema.Field) (Columns, error) {
	c := Columns{Schema: schema.Schema{Fields: evolve.Numbered(fields, new(int32))}, Naming: new(manifest.Naming)}
	return c, c.Schema.Validate()
}

// MapScalars returns a copy of fields with every scalar type converted, and without field ids or masks.
func MapScalars(fields []schema.Field, to func(schema.Type) schema.Type) []schema.Field {
	mapped := make([]schema.Field, len(fields))
	for i, f := range fields {
		if f.Type.Kind.IsNested() {
			f.Type.Fields = MapScalars(f.Type.Fields, to)
		} else {
			f.Type = to(f.Type)
		}
		mapped[i] = schema.Field{Name: f.Name, Type: f.Type, Required: f.Required}
	}
	return mapped
}

// FeatureError is the name of an unsupported feature, from a parser that does not know the table. Its reader calls Unsupported.
type FeatureError string

func (e FeatureError) Error() string { return string(e) }

// InstantIndex gives permanent version numbers to the commits of a format that has none. It is a
// list, and an entry's number is its position.
type InstantIndex interface {
	// Extend appends the entries that more returns for the known entries, and returns the whole list. It may call more several times, and
	// holds no lock that another process waits for meanwhile.
	Extend(ctx context.Context, more func(known []string) []string) ([]string, error)
}

// MemoryInstantIndex is an InstantIndex that lasts as long as its process. Its zero value is empty.
type MemoryInstantIndex struct {
	mutex sync.Mutex
	names []string
}

// Extend implements InstantIndex.
func (m *MemoryInstantIndex) Extend(_ context.Context, more func(known []string) []string) ([]string, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.names = append(m.names, more(slices.Clip(m.names))...)
	return slices.Clip(m.names), nil
}
