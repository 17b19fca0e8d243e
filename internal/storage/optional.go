package storage

import (
	"context"
	"iter"
)

// As finds the optional interface T in a backend, or in a backend that it wraps. A wrapper has the method Unwrap() Backend.
func As[T any](backend Backend) (found T, ok bool) {
	for {
		found, ok = backend.(T)
		wrapper, isWrapper := backend.(interface{ Unwrap() Backend })
		if ok || !isWrapper {
			return found, ok
		}
		backend = wrapper.Unwrap()
	}
}

// Flat is a backend without real folders, such as an object store. A folder exists while some name starts with it.
type Flat interface {
	// HasFile reports whether a file has exactly this name.
	HasFile(ctx context.Context, name string) (bool, error)
	// HasFolder reports whether any file lies below the name. The top of a bucket is always a folder.
	HasFolder(ctx context.Context, name string) (bool, error)
	// Walk yields the files at any depth below the root, in no order, one request's worth at a time.
	Walk(ctx context.Context) iter.Seq2[[]Entry, error]
}

// Tailer is a backend that can list the end of a folder without its start.
type Tailer interface {
	// ListAfter returns the entries of a folder whose names sort after a name. It suits a log: of two
	// entries that were added in the order of their names, it never shows the second without the first.
	ListAfter(ctx context.Context, folder, after string) ([]Entry, error)
}

// Uploader is a backend on which a killed writer leaves an unfinished upload, which takes space but is not listed.
// Aborting is best effort, since no reader sees an upload.
type Uploader interface {
	// Unfinished returns the uploads in a folder, at any depth if the backend is Flat. Modified is when one began,
	// if the server says. Deleting such a name aborts its upload.
	Unfinished(ctx context.Context, folder string) ([]Entry, error)
	// AbortUploads aborts the uploads at any depth below the root whose names isAbandoned accepts.
	AbortUploads(ctx context.Context, isAbandoned func(name string) bool)
	// AbortUploadsOf aborts the uploads of one file.
	AbortUploadsOf(ctx context.Context, name string)
}

// Versioned is a backend that may keep old versions of deleted and replaced files.
type Versioned interface {
	// EraseOldVersions permanently deletes the old versions of the files that isErased accepts, and returns how many it found.
	// A dry run only counts them. An error starts with the root's URL, and says how to allow the erasure.
	EraseOldVersions(ctx context.Context, isErased func(name string) bool, dryRun bool) (count int, err error)
}

// Renamer is a backend that can give a file another name in one step.
type Renamer interface {
	// Rename moves a file within its folder. The new name is durable after Sync.
	Rename(ctx context.Context, from, to string) error
}
