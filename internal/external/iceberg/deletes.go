package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// deleteIndex finds the delete files of a snapshot that apply to a data file, by the rules of the specification's scan planning.
type deleteIndex struct {
	*definition
	byTarget    map[string][]*file // the position deletes of one data file
	byPartition map[string][]*file // other deletes, by partitionKey
	global      []*file            // the equality deletes of an unpartitioned spec
	sourceTypes map[int32]spec.Type
}

func (s state) indexDeletes() (*deleteIndex, error) {
	x := &deleteIndex{definition: s.definition, byTarget: map[string][]*file{}, byPartition: map[string][]*file{}, sourceTypes: map[int32]spec.Type{}}
	for _, m := range s.deletes {
		for _, f := range m.files {
			switch {
			case f.content == spec.EqualityDeletes && s.schemaWith(f.equalityIDs...) == nil:
				return nil, s.folder.Fault(f.path, fmt.Errorf("it deletes by the fields %v, which no schema of the table has", f.equalityIDs))
			case f.content == spec.PositionDeletes && f.target != "":
				x.byTarget[f.target] = append(x.byTarget[f.target], f)
			case f.content == spec.EqualityDeletes && f.partitioning.IsUnpartitioned():
				x.global = append(x.global, f)
			default:
				key := x.partitionKey(f)
				x.byPartition[key] = append(x.byPartition[key], f)
			}
		}
	}
	return x, nil
}

// schemaWith returns the definition's schema if it has some fields, and otherwise the last schema that had them, or nil.
func (d *definition) schemaWith(ids ...int32) *spec.Schema {
	s := d.source
	for i := len(d.Schemas) - 1; slices.ContainsFunc(ids, func(id int32) bool { return s.Field(id) == nil }); i-- {
		if i < 0 {
			return nil
		}
		s = &d.Schemas[i]
	}
	return s
}

// partitionKey is equal for files of one partition, also if its source column was promoted between their writes.
func (x *deleteIndex) partitionKey(f *file) string {
	key := binary.AppendVarint(nil, int64(f.partitioning.ID))
	for i, p := range f.partitioning.Fields {
		value := f.partition[i]
		if value == nil {
			key = append(key, 0)
			continue
		} else if p.Transform == spec.Identity || strings.HasPrefix(p.Transform, "truncate") {
			t := x.sourceType(p.SourceID)
			if promoted, err := t.Decode(value); t.IsNaN(value) {
				value = nil
			} else if err == nil {
				value = promoted
			}
		}
		key = batch.AppendSized(append(key, 1), value)
	}
	return string(key)
}

func (x *deleteIndex) sourceType(id int32) spec.Type {
	t, isKnown := x.sourceTypes[id]
	if !isKnown {
		if s := x.schemaWith(id); s != nil {
			t = s.Field(id).Type
		}
		x.sourceTypes[id] = t
	}
	return t
}

// applyingTo returns the delete files that may delete rows of a data file, sorted by path.
func (x *deleteIndex) applyingTo(data *file) (found []*file) {
	var ofPartition []*file
	if len(x.byPartition) > 0 {
		ofPartition = x.byPartition[x.partitionKey(data)]
	}
	hasVector := false
	for _, candidates := range [][]*file{x.byTarget[data.recorded], ofPartition, x.global} {
		for _, d := range candidates {
			if x.applies(d, data) {
				found, hasVector = append(found, d), hasVector || d.vectorSize > 0
			}
		}
	}
	if hasVector { // it has the positions of all earlier position delete files
		found = slices.DeleteFunc(found, func(d *file) bool { return d.content == spec.PositionDeletes && d.vectorSize == 0 })
	}
	slices.SortFunc(found, func(a, b *file) int { return strings.Compare(a.path, b.path) })
	return found
}

func (x *deleteIndex) applies(d, data *file) bool {
	if d.content == spec.PositionDeletes {
		_, lower, upper := d.metrics.column(spec.DeleteFilePathID)
		return d.sequenceNumber >= data.sequenceNumber && data.recorded >= string(lower) && (len(upper) == 0 || data.recorded <= string(upper))
	}
	return d.sequenceNumber > data.sequenceNumber && !slices.ContainsFunc(d.equalityIDs, func(id int32) bool { return x.areDisjoint(d, data, id) })
}

// areDisjoint reports whether the manifests show that two files share no value of a column.
func (x *deleteIndex) areDisjoint(f, g *file, column int32) bool {
	t, isColumn := x.types[column]
	if _, isGiven := g.identity(column); !isColumn || isGiven {
		return false
	}
	own, _ := t.Own()
	name := x.Naming.Aliases[column].Name
	a, b := (&tableFile{file: f, definition: x.definition}).Bounds(name, &own), (&tableFile{file: g, definition: x.definition}).Bounds(name, &own)
	return (!a.HasNulls || !b.HasNulls) && a.Lower != nil && b.Lower != nil && (bytes.Compare(a.Upper, b.Lower) < 0 || bytes.Compare(b.Upper, a.Lower) < 0)
}

// vector is the deleted positions of a data file.
type vector struct{ *roaring.Bitmap }

func (v vector) Bytes() int { return 256 + int(v.GetSizeInBytes()) }

// deletionVector returns what all the file's delete files delete.
func (f *tableFile) deletionVector() *manifest.Bitmap {
	var identity xxh3.Hasher
	_, _ = identity.WriteString(f.path)
	for _, d := range f.deletes {
		_, _ = fmt.Fprintf(&identity, "\x00%s %d %d", d.path, d.size, d.vectorOffset)
	}
	name := fmt.Sprintf("%x", identity.Sum128().Bytes())
	return view.GivenBitmap(name, func(ctx context.Context) (*roaring.Bitmap, error) {
		v, err := f.definition.vectors.Get(f.definition.epoch, name, func() (vector, error) { return f.readDeleted(ctx) })
		if err != nil {
			return nil, err
		}
		return v.Clone(), nil
	})
}

// vectorFraming is the bytes of a deletion vector's length and checksum.
const vectorFraming = 8

func (f *tableFile) readDeleted(ctx context.Context) (deleted vector, err error) {
	h, byEquality := f.definition.history, map[string][]*file{}
	deleted.Bitmap = roaring.New()
	for _, d := range f.deletes {
		var positions *roaring.Bitmap
		switch {
		case d.content == spec.EqualityDeletes:
			columns := fmt.Sprint(slices.Sorted(slices.Values(d.equalityIDs)))
			byEquality[columns] = append(byEquality[columns], d)
		case d.vectorSize > 0: // Iceberg took the form over from Delta
			positions, err = delta.ReadVector(ctx, h.folder, d.path, d.vectorOffset, d.vectorSize-vectorFraming, d.rows)
		default:
			var all deletedPositions
			all, err = h.positions.Get(h.epoch, d.path, func() (deletedPositions, error) { return h.readPositions(ctx, d) })
			positions = all[f.recorded]
		}
		if err != nil {
			return deleted, err
		} else if positions != nil {
			deleted.Or(positions)
		}
	}
	for _, files := range byEquality {
		if err := f.addEqualRows(ctx, files, deleted.Bitmap); err != nil {
			return deleted, err
		}
	}
	deleted.RunOptimize()
	return deleted, nil
}

// deletedPositions is the content of a position delete file, by the recorded path of each data file.
type deletedPositions map[string]*roaring.Bitmap

func (p deletedPositions) Bytes() (total int) {
	for name, positions := range p {
		total += len(name) + vector{positions}.Bytes()
	}
	return total + 256
}

func (h *history) readPositions(ctx context.Context, f *file) (deletedPositions, error) {
	object, err := h.folder.Open(ctx, f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	positions, err := spec.ReadPositionDeletes(object, object.Size(), "")
	return positions, h.folder.Fault(f.path, err)
}
