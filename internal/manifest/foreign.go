package manifest

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/storage"
	"lakefs-mount/schema"
)

// Foreign is a Parquet file in a table of another format. It may be used from several goroutines.
type Foreign interface {
	// Open gives the same bytes every time.
	Open(ctx context.Context) (storage.Object, error)
	// Partition returns the value, or nil for null, that the file's partition gives a column, which goes by its name in files.
	Partition(column string, t *schema.Type) (value []byte, isGiven bool, err error)
}

// Naming says how the foreign files of a table call its fields.
type Naming struct {
	// Aliases go by field id. A field that has none is found by its own name, in any letter case.
	Aliases map[int32]Alias
	// PartitionsInFiles means that a file's own column counts for more than its partition, and may disagree with it.
	PartitionsInFiles bool
	// Defaults go by field id. A field that has none is null in a file that lacks it.
	Defaults map[int32]convert.Default
}

// Alias is what files call a field. If it has an ID, they are searched for that Parquet field id.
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

func (n *Naming) Digest(seed uint64) uint64 { return xxh3.HashSeed(fmt.Append(nil, *n), seed) }
