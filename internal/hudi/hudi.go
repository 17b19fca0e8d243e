// Package hudi reads Apache Hudi tables.
package hudi

import (
	"context"

	"lakefs-mount/internal/foreign"
	"lakefs-mount/internal/view"
)

// Marker is the folder that makes a folder a Hudi table.
const Marker = ".hoodie"

// Options says how a table is read.
type Options struct {
	// ShowsMetaColumns keeps the columns that Hudi adds, whose names begin with _hoodie_.
	ShowsMetaColumns bool
	// Ledger numbers the instants.
	Ledger foreign.Ledger
	// Cache holds the merged rows of log files.
	Cache *view.Cache
}

type reader struct {
	folder  foreign.Folder
	options Options
}

// NewReader follows the table in a folder.
func NewReader(folder foreign.Folder, options Options) foreign.Reader {
	return &reader{folder: folder, options: options}
}

func (r *reader) Log(context.Context) (foreign.Log, error) {
	return nil, foreign.Unsupported(r.folder, "Hudi")
}
