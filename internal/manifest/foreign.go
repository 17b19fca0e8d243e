package manifest

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// Foreign is a Parquet file of an attached table. It is safe for concurrent use.
type Foreign interface {
	// Open gives the same bytes every time.
	Open(ctx context.Context) (storage.Object, error)
	// Partition returns the value that the file's partition gives a column, or nil for null. The column has its name as in the files.
	Partition(column string, t *schema.Type) (value []byte, isGiven bool, err error)
}

// Naming maps a table's fields to the columns of its foreign files.
type Naming struct {
	// Aliases are keyed by field id. A field without an alias is found by its own name, in any letter case.
	Aliases map[int32]Alias
	// PartitionsInFiles means that a file's own column takes precedence over its partition value, and may disagree with it.
	PartitionsInFiles bool
	// Defaults are keyed by field id. A field without a default is null in a file that lacks it.
	Defaults map[int32]convert.Default
}

// Alias is a field's name in the files. If ID is set, the field is found by that Parquet field id instead.
type Alias struct {
	Name string
	ID   int32
}

// Of returns the alias of a field.
func (n *Naming) Of(f *schema.Field) Alias {
	if alias, has := n.Aliases[f.ID]; has {
		return alias
	}
	return Alias{Name: f.Name}
}

// Digest mixes the naming into a hash.
func (n *Naming) Digest(seed uint64) uint64 { return xxh3.HashSeed(fmt.Append(nil, *n), seed) }
