package publish

import (
	"context"
	"net/url"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/parquetio"
)

// statsRevision is 1 since the bounds of wide decimals are rounded outwards.
const statsRevision = 1

// correctStats gives the kept files of an earlier revision their statistics anew. Adding a file again replaces them, and changes no row.
func (d *destination) correctStats(ctx context.Context, t *table, c *change) error {
	if !slices.ContainsFunc(t.layout.Leaves, func(leaf batch.Leaf) bool { return isWideDecimal(&leaf.Field.Type) }) {
		return nil
	}
	for i, add := range c.kept {
		name, _ := url.PathUnescape(add.Path) // the file has been found by it
		stats, err := d.readStats(ctx, t, name)
		if err != nil {
			return d.folder.Fault(name, err)
		}
		if stats != add.Stats {
			restated := *add
			restated.Stats, restated.DataChange = stats, false
			c.kept[i], c.corrected = &restated, append(c.corrected, &restated)
		}
	}
	return nil
}

func (d *destination) readStats(ctx context.Context, t *table, name string) (delta.Stats, error) {
	object, err := d.folder.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer func() { _ = object.Close() }()
	file, _, err := parquetio.OpenExternal(object, object.Size())
	if err != nil {
		return "", err
	}
	return t.statsOf(file)
}
