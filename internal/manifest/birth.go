package manifest

import "github.com/zeebo/xxh3"

// Birth says which write first added some rows to a table without a key. Together with a row's position in the file that it was
// first written to, a birth names the row for good, on every branch.
type Birth struct {
	Write    uint64 `json:"write,string"`       // random, and not 0
	File     int64  `json:"file,omitempty"`     // numbers the write's files from 1; 0 in a birth that FirstBirth derives
	Replaces Scope  `json:"replaces,omitempty"` // set if the write was an overwrite
	// Txn is a hash of the write's transaction id, if it had one and was no overwrite. It shows that two branches ran the same load.
	Txn uint64 `json:"txn,omitempty,string"`
}

// Scope is the rows that an overwrite replaces.
type Scope int64

// The scopes. Their numbers are part of the stored format.
const (
	NoRows Scope = iota
	SelectedRows
	WrittenPartitions
	AllRows
	// UnknownRows is for an engine's UPDATE or MERGE, which does not say which new row stands for which removed one.
	UnknownRows
)

// FirstBirth returns the birth of a file that has no Tracking. A file from before row tracking has none stored, and is taken
// for a write of its own.
func (f *File) FirstBirth() Birth {
	if f.Birth.Write == 0 {
		return Birth{Write: xxh3.HashString(f.Identity()) | 1}
	}
	return f.Birth
}
