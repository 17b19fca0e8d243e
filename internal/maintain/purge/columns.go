package purge

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/meta"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// columns is all the columns that a member's files may have.
type columns struct {
	newest      meta.Definition
	definitions map[int64]meta.Definition // by version
	// unlisted are the schemas that its files have and none of its definitions has. A clone or a merge may have brought those files.
	unlisted []schema.Schema
	// spanning is a definition that holds rows of any age. shadowed are the dropped columns that it lacks, since other
	// columns have their names now.
	spanning meta.Definition
	shadowed []schema.Field
	// names has, by field id, the names in the predicate of the fields that the purged table has too.
	names map[int32]string
}

func (m *member) readDefinitions(ctx context.Context) error {
	m.definitions = map[int64]meta.Definition{}
	return m.Definitions(ctx, func(d meta.Definition) error {
		if m.definitions[d.Version] = d; d.Version <= m.Entry.Head {
			m.newest = d
		}
		return nil
	})
}

// schemas returns every schema that the member's rows have had, the newest first.
func (c *columns) schemas() (all []schema.Schema) {
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(c.definitions))) {
		all = append(all, c.definitions[version].Schema)
	}
	return append(all, c.unlisted...)
}

// readColumns finds the columns of each member, and what the purged table calls them.
func (f *family) readColumns(ctx context.Context) error {
	stored := map[uint64]schema.Schema{}
	for _, m := range f.members {
		seen := map[uint64]bool{}
		for _, d := range m.definitions {
			fingerprint, err := parquetio.SchemaFingerprint(d.Schema)
			if seen[fingerprint] = true; err != nil {
				return err
			}
		}
		for _, file := range slices.Backward(m.files) {
			if seen[file.Fingerprint] {
				continue
			} else if _, isRead := stored[file.Fingerprint]; !isRead {
				projection, err := view.StoredProjection(ctx, f.txn.Pending, file.Blob)
				if err != nil {
					return err
				}
				stored[file.Fingerprint] = projection.Layout.Schema
			}
			seen[file.Fingerprint], m.unlisted = true, append(m.unlisted, stored[file.Fingerprint])
		}
		m.span()
	}
	f.matchNames()
	return nil
}

// span sets spanning to the newest definition, changed to hold rows of any age. No column is "not null", each has the widest
// type that it has had, and dropped columns are back.
func (c *columns) span() {
	d := c.newest
	all := slices.Clone(d.Schema.Fields)
	for _, s := range c.schemas() {
		for _, was := range s.Fields {
			i := slices.IndexFunc(all, func(f schema.Field) bool { return f.ID == was.ID })
			if i < 0 {
				all = append(all, was)
			} else if now := &all[i].Type; !now.Kind.IsNested() && convert.Widens(now, &was.Type) && !convert.Widens(&was.Type, now) &&
				(!slices.Contains(d.Key, was.ID) || convert.KeepsNumbers(now, &was.Type)) { // the keys to purge must keep their encoding
				*now = was.Type
			}
		}
	}
	all = read.WithOldRows(all, &d, true)
	for i := range all {
		all[i].Required = false
	}
	d.Schema.Fields, c.shadowed = splitByName(all)
	c.spanning = d
}

// splitByName returns the first column of each name, ordered by id, and the other columns that have values.
func splitByName(all []schema.Field) (first, shadowed []schema.Field) {
	for _, f := range all {
		if (schema.Schema{Fields: first}).Find(f.Name) < 0 {
			first = append(first, f)
		} else if !f.Untyped {
			shadowed = append(shadowed, f)
		}
	}
	slices.SortFunc(first, func(a, b schema.Field) int { return cmp.Compare(a.ID, b.ID) })
	return first, shadowed
}

func eachField(fields []schema.Field, visit func(schema.Field)) {
	for _, f := range fields {
		visit(f)
		eachField(f.Type.Fields, visit)
	}
}

// matchNames sets the names of each member. Among the tables of one origin, a field id means one column. A clone shares
// only the ids from before it was made, and numbers later fields on its own. So across origins, an id means one column
// only if it has had a name in both.
func (f *family) matchNames() {
	type spelling struct {
		id   int32
		name string
	}
	type column struct {
		id     int32
		origin string
	}
	spellings := map[column][]spelling{}
	for _, m := range f.members {
		for _, s := range m.schemas() {
			eachField(s.Fields, func(field schema.Field) {
				if c, as := (column{field.ID, m.Entry.Origin}), (spelling{field.ID, field.Name}); !slices.Contains(spellings[c], as) {
					spellings[c] = append(spellings[c], as)
				}
			})
		}
	}
	first := f.members[0]
	isSame, isKnown := map[column]bool{}, map[spelling]bool{}
	for hasGrown := true; hasGrown; {
		hasGrown = false
		for c, all := range spellings {
			if !isSame[c] && (c.origin == first.Entry.Origin || slices.ContainsFunc(all, func(s spelling) bool { return isKnown[s] })) {
				isSame[c], hasGrown = true, true
				for _, s := range all {
					isKnown[s] = true
				}
			}
		}
	}
	for _, m := range f.members {
		m.names = map[int32]string{}
		eachField(slices.Concat(first.spanning.Schema.Fields, first.shadowed), func(field schema.Field) {
			if isSame[column{field.ID, m.Entry.Origin}] {
				m.names[field.ID] = field.Name
			}
		})
	}
}

// renamed returns some of the member's columns under the names that they have in the predicate. Two columns may then
// have one name, but not two fields of a struct.
func (c *columns) renamed(fields []schema.Field) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if f.Name = cmp.Or(c.names[f.ID], f.Name); len(f.Type.Fields) == 0 {
			continue
		}
		nested := c.renamed(f.Type.Fields)
		if distinct, _ := splitByName(nested); len(distinct) == len(nested) {
			f.Type.Fields = nested
		}
	}
	return fields
}

// withAbsent returns some fields, and then those of others whose names they lack, also within structs. A field that has
// no type yet gives way to one that has.
func withAbsent(fields, others []schema.Field, keeps []int32) []schema.Field {
	fields = slices.Clone(fields)
	for _, other := range others {
		switch i := (schema.Schema{Fields: fields}).Find(other.Name); {
		case i < 0:
			other.Required = false
			fields = append(fields, other)
		case fields[i].Untyped && !other.Untyped && !slices.Contains(keeps, fields[i].ID):
			fields[i] = other
		case fields[i].Type.Kind == other.Type.Kind && (other.Type.Kind == schema.Struct || slices.EqualFunc(fields[i].Type.Fields, other.Type.Fields, hasSameName)):
			fields[i].Type.Fields = withAbsent(fields[i].Type.Fields, other.Type.Fields, nil)
		}
	}
	return fields
}

func hasSameName(a, b schema.Field) bool { return a.Name == b.Name }

// roles returns the ids of the key, precombine and partition columns.
func roles(d meta.Definition) []int32 {
	return slices.Concat(d.Key, d.Precombine, d.PartitionColumns())
}

// searched returns the member's columns as the predicate names them, and the columns whose names those have taken.
func (c *columns) searched() (_, shadowed []schema.Field) {
	all := c.renamed(slices.Concat(c.spanning.Schema.Fields, c.shadowed))
	rank := func(f schema.Field) int {
		return slices.Index([]bool{slices.Contains(roles(c.newest), f.ID), lake.FieldWithID(c.newest.Schema, f.ID) != nil, true}, true)
	}
	slices.SortStableFunc(all, func(a, b schema.Field) int { return rank(a) - rank(b) })
	return splitByName(all)
}

// allNames returns a column for each name that the predicate may use. Its ids are in no file, so it is null in all of them.
func (f *family) allNames() (all []schema.Field) {
	for _, m := range f.members {
		own, _ := m.searched()
		all = withAbsent(all, own, nil)
	}
	lastID := int32(absentIDs)
	return evolve.Numbered(all, &lastID)
}
