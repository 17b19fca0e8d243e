// Package foreign is what the readers of other table formats have in common: how they
// describe a table, and how they reach its files.
//
// A reader never writes to its source. It describes a version as package view does: Parquet files,
// and the positions of the rows that no longer count. What it cannot describe exactly is an error.
package foreign

import (
	"context"
	"fmt"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// Reader follows one table. It and all that it returns may be used from several goroutines.
type Reader interface {
	// Log returns the history with every commit that has returned. While
	// that stays the same, it costs a few stats or requests and returns the same Log.
	Log(ctx context.Context) (Log, error)
}

// Options configures a Reader. A format ignores the options that it has no use for.
type Options struct {
	ShowsMetaColumns bool         // keep the format's own columns, such as Hudi's _hoodie_ columns
	InstantIndex     InstantIndex // numbers the commits of a format that has no version numbers
	Cache            *view.Cache  // holds files that the reader derives, such as merged Hudi logs
}

// Log is a table's history at one moment. The caller must not change what its methods return.
type Log interface {
	// Epoch stays the same in later logs of its reader for as long as each number means the same rows.
	Epoch() uint64
	// Versions returns those that the log can still describe, among them the newest.
	// Their data files may be gone. The other methods take only these.
	Versions() manifest.SpanSet
	// Commit is cheap.
	Commit(ctx context.Context, version int64) (Commit, error)
	Version(ctx context.Context, version int64) (*Version, error)
	// Diff returns what a commit did to files. It is fastest for one version after another. If
	// that takes the version before, and the log can no longer describe it, the error is a *GoneError.
	Diff(ctx context.Context, version int64) (*Diff, error)
}

// Commit is what a log says of the making of a version.
type Commit struct {
	Time      int64  // in microseconds. A later commit may have an earlier one
	Operation string // in lower case
	Instant   string // Hudi's name for it
	User      string
	Message   string
	Predicate string
}

// Columns is the schema of a version.
type Columns struct {
	// Schema has passed Validate. Its field ids are unique and above 0, but another version may have others.
	Schema schema.Schema
	Naming *manifest.Naming
	// Coercer is set if a change of type may give older rows other values than an alter would.
	Coercer view.Coercer
	// These are columns of Schema. Nothing keeps a key from repeating.
	PartitionBy, Key, Precombine []string
	// Rules names, in words, what the format's writers check or fill in beyond the schema.
	Rules []string
}

// Version is the rows of one.
//
// Each file has a Foreign, and an Object that names its bytes. It has a Time and a Seq above 0, which orders the
// files, and both stay the same from version to version. Its Bitmap is nil or a view.GivenBitmap, and its Rows may be view.Uncounted.
type Version struct {
	// An integer column that may have a null is Masked.
	Columns
	Files []manifest.File
}

// Diff is the files of one commit, other than those that it only rearranged.
type Diff struct {
	// Before is the zero value for a table's first commit.
	Before, After Columns
	// A file that has another Bitmap is in both. The same row may be in a removed file and in an added one.
	Removed, Added []manifest.File
	// Rewrites means that it has removed files, even if it only rearranged their rows. It matters only where fields have aliases.
	Rewrites bool
	// IsExact means that the format takes each such row for a change all the same.
	IsExact bool
	// ChangeData, if set, has the changed rows themselves, with a column view.ChangeColumn.
	ChangeData []manifest.File
}

// Checkable is a view.Foreign that a log names whether or not it still exists.
type Checkable interface {
	// RequiredFiles returns the names of the files that it is read from.
	RequiredFiles() []string
}

// GoneError is a version that has lost files of its log or of its data.
type GoneError struct {
	Version int64
	Reason  string // names a file, if one is to blame
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("v%d is gone from the source: %s", e.Version, e.Reason)
}

// Unsupported returns the error for a table that needs a feature, which is given by the format's own name for it.
func Unsupported(folder Folder, feature string) error {
	return fmt.Errorf("%s uses %s, which is not supported, so its rows cannot be read here; have its own engine write a copy without that", folder, feature)
}

// ColumnsOf numbers some fields, and checks that they can describe rows.
func ColumnsOf(fields []schema.Field) (Columns, error) {
	c := Columns{Schema: schema.Schema{Fields: evolve.Numbered(fields, new(int32))}, Naming: new(manifest.Naming)}
	return c, c.Schema.Validate()
}

// FeatureError is the name of an unsupported feature, from a parser that does not know the table. Its reader calls Unsupported.
type FeatureError string

func (e FeatureError) Error() string { return string(e) }
