package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Table is a handle on one table of a lake. It stays valid across commits and renames.
type Table struct {
	Lake       *Lake
	Name, ID   string
	Attachment *meta.Attachment // set if the table is attached
	ByID       bool             // the table is found by its id, on any branch, and even while it is dropped
}

// Info describes the newest version of a table. Its JSON is table.json.
type Info struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Version     int64             `json:"version"`
	Rows        int64             `json:"rows"`
	Created     Timestamp         `json:"created"`
	Updated     Timestamp         `json:"updated"`
	Schema      schema.Schema     `json:"schema"`
	Key         []string          `json:"key"`
	Precombine  []string          `json:"precombine"`
	PartitionBy []string          `json:"partition_by"`
	Options     map[string]string `json:"options"`
	Source      *Attachment       `json:"source,omitempty"` // of an attached table
}

// CheckName refuses a name that would not work as a folder in every reader's path or glob.
func CheckName(name, of string) error {
	const maxBytes, reserved = 128, `/\*?[]{}=`
	var fault string
	switch {
	case name == "" || len(name) > maxBytes:
		fault = fmt.Sprintf("it must have 1 to %d bytes", maxBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		fault = "it must be printable text"
	case strings.ContainsAny(name, reserved):
		fault = "readers give a meaning to each of " + reserved
	case name[0] == '.' || name[0] == '-' || name != strings.TrimSpace(name):
		fault = "it must not start with a dot or a dash, nor start or end with a space"
	default:
		return nil
	}
	return fmt.Errorf("%.140q cannot be a %s's name: %s; choose another", name, of, fault)
}

// FindTable returns the entry of the table with exactly this name.
func (l *Lake) FindTable(tx *meta.Tx, name string) (meta.Table, error) {
	entry, found, err := tx.Table(name)
	switch {
	case err != nil:
	case !found:
		err = l.NoTable(name)
	case entry.Name != name:
		err = NotFound("there is no table %q in %s; did you mean %q?", name, l.Address(), entry.Name)
	}
	return entry, err
}

// NoTable returns the error for a table that does not exist.
func (l *Lake) NoTable(name string) error {
	return NotFound("there is no table %q in %s; list the tables with: lakefs-mount tables %s", name, l.Address(), shellescape.Quote(l.Address()))
}

// Table opens a table. If there is none, the error wraps ErrNotFound.
func (l *Lake) Table(ctx context.Context, name string) (*Table, error) {
	entry, err := meta.Query(ctx, l, func(tx *meta.Tx) (meta.Table, error) { return l.FindTable(tx, name) })
	if err != nil {
		return nil, err
	}
	return l.TableOf(entry), nil
}

// Find is Table for a name in any letter case.
func (l *Lake) Find(ctx context.Context, name string) (*Table, error) {
	return meta.Query(ctx, l, func(tx *meta.Tx) (*Table, error) {
		entry, found, err := tx.Table(name)
		if !found {
			return nil, cmp.Or(err, l.NoTable(name))
		}
		return l.TableOf(entry), nil
	})
}

// TableOf returns the handle on the table of an entry.
func (l *Lake) TableOf(entry meta.Table) *Table {
	return &Table{Lake: l, Name: entry.Name, ID: entry.ID, Attachment: entry.Attachment}
}

// Entry returns the table's current entry, under whatever name the table has now.
func (t *Table) Entry(tx *meta.Tx) (meta.Table, error) {
	if t.ByID {
		return FindByID(tx, t.ID)
	}
	entry, isTaken, err := tx.Table(t.Name)
	if err != nil || entry.ID == t.ID {
		return entry, err
	}
	switch renamed, found, err := NamedTable(tx, t.ID); {
	case found || err != nil:
		return renamed, err
	case isTaken:
		return meta.Table{}, NotFound("the table %q has been replaced by another of the same name; try again", t.Name)
	}
	return entry, t.Lake.NoTable(t.Name)
}

// NamedTable finds a table by its id, unless it is dropped. It reads the entries of all tables.
func NamedTable(tx *meta.Tx, id string) (_ meta.Table, found bool, _ error) {
	tables, err := tx.Tables()
	if i := slices.IndexFunc(tables, func(t meta.Table) bool { return t.ID == id }); i >= 0 && err == nil {
		return tables[i], true, nil
	}
	return meta.Table{}, false, err
}

// View calls fn with the current state of the metadata, and the table's entry.
func (t *Table) View(ctx context.Context, fn func(*meta.Tx, meta.Table) error) error {
	return t.Lake.View(ctx, func(tx *meta.Tx) error {
		entry, err := t.Entry(tx)
		if err != nil {
			return err
		}
		return fn(tx, entry)
	})
}

// Describe returns the Info of a table's newest version.
func Describe(tx *meta.Tx, entry meta.Table) (Info, error) {
	head, definition, err := Newest(tx, entry)
	return Info{
		ID: entry.ID, Name: entry.Name, Version: head.Version, Rows: head.Rows,
		Created: Timestamp{TimeOf(entry.Created)}, Updated: Timestamp{TimeOf(head.Time)},
		Schema: definition.Schema, Key: definition.NamesOf(definition.Key), Precombine: definition.NamesOf(definition.Precombine),
		PartitionBy: definition.NamesOf(definition.PartitionColumns()), Options: OptionsOf(definition), Source: AttachmentOf(entry.Attachment),
	}, err
}

// Newest returns the commit and the definition of a table's newest version.
func Newest(tx *meta.Tx, entry meta.Table) (head meta.Commit, definition meta.Definition, err error) {
	if head, err = tx.Commit(entry, entry.Head); err == nil {
		definition, err = tx.Definition(entry, head.Definition)
	}
	return head, definition, err
}

// LastFieldIDOfRelatives returns the greatest field id that another table of the same origin has used.
func LastFieldIDOfRelatives(tx *meta.Tx, entry meta.Table) (last int32, err error) {
	if link, err := tx.NewestLink(); link.Number == 0 || err != nil { // the lake has never had a branch
		return 0, err
	}
	family, err := tx.Family(entry.StorageID)
	for i := 0; i < len(family) && err == nil; i++ {
		if family[i].Origin == entry.Origin && family[i].ID != entry.ID {
			var d meta.Definition
			_, d, err = Newest(tx, family[i])
			last = max(last, d.LastFieldID)
		}
	}
	return last, err
}

// TimeOf converts a stored time.
func TimeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// Attachment is the Delta Lake, Hudi or Iceberg table that an attached table shows.
type Attachment struct {
	Format      string `json:"format"` // "delta", "hudi" or "iceberg"
	Path        string `json:"path"`   // absolute, or a URL
	MetaColumns bool   `json:"meta_columns,omitempty"`
	// Problem is set by Lake.Tables if the source cannot be read. The table is then described as it was attached, with no rows.
	Problem string `json:"problem,omitempty"`
}

// AttachmentOf converts a stored attachment, which may be nil.
func AttachmentOf(s *meta.Attachment) *Attachment {
	if s == nil {
		return nil
	}
	return &Attachment{Format: s.Format, Path: s.Path, MetaColumns: s.MetaColumns}
}

// DroppedTables returns the tables that can be undropped, the most recently dropped first.
func DroppedTables(tx *meta.Tx) ([]meta.Dropped, error) {
	dropped, err := tx.DroppedTables()
	dropped = slices.DeleteFunc(dropped, func(d meta.Dropped) bool { return d.Freed })
	slices.SortFunc(dropped, func(a, b meta.Dropped) int { return cmp.Compare(b.Dropped, a.Dropped) })
	return dropped, err
}

// DroppedInfo describes a table as it was when it was dropped.
type DroppedInfo struct {
	Info
	Dropped Timestamp `json:"dropped"`
}

// DroppedTables describes the tables that can be undropped, the most recently dropped first.
func (l *Lake) DroppedTables(ctx context.Context) ([]DroppedInfo, error) {
	return meta.Query(ctx, l, func(tx *meta.Tx) ([]DroppedInfo, error) {
		dropped, err := DroppedTables(tx)
		infos := make([]DroppedInfo, len(dropped))
		for i := 0; i < len(dropped) && err == nil; i++ {
			infos[i].Dropped = Timestamp{TimeOf(dropped[i].Dropped)}
			infos[i].Info, err = Describe(tx, dropped[i].Table)
		}
		return infos, err
	})
}

// FindByID finds a named or dropped table of any branch. It reads the entries of all tables.
func FindByID(tx *meta.Tx, id string) (meta.Table, error) {
	entry, found, err := tx.TableByID(id)
	if !found {
		return entry, cmp.Or(err, ErrNotFound)
	}
	return entry, nil
}

// RandomID returns 32 random hex digits, as the id of a lake, a table or a commit.
func RandomID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	return fmt.Sprintf("%x", id)
}

// NewTable returns a table that does not exist yet, with a new id.
func (l *Lake) NewTable(name string) *Table { return &Table{Lake: l, Name: name, ID: RandomID()} }

// ScalarColumns returns the field ids of key, precombine or partition columns, and refuses the
// types that cannot be used. use words the error, as in "partition by".
func ScalarColumns(s schema.Schema, names []string, use string, takesFloats bool) (ids []int32, err error) {
	for _, name := range names {
		i := s.Find(name)
		if i < 0 {
			return nil, fmt.Errorf("cannot %s %q: there is no such column among %s", use, name, s)
		}
		switch f := s.Fields[i]; {
		case f.Type.Kind.IsNested():
			return nil, fmt.Errorf("cannot %s %q, which is %s; choose a column that is not nested", use, name, f.Type)
		case f.Type.Kind == schema.JSON:
			return nil, fmt.Errorf("cannot %s %q, which is json, as one value can be written in several ways; choose another column, or make it a string", use, name)
		case f.Type.Kind.IsFloat() && !takesFloats:
			return nil, fmt.Errorf("cannot %s %q, which is %s, as floating-point numbers are not exact; "+
				"choose another column, or give it another type with --schema", use, name, f.Type)
		case slices.Contains(ids, f.ID):
			return nil, fmt.Errorf("cannot %s %q twice", use, name)
		}
		ids = append(ids, s.Fields[i].ID)
	}
	return ids, nil
}

// FieldWithID returns the top-level column with a field id, or nil.
func FieldWithID(s schema.Schema, id int32) *schema.Field {
	// Ids usually ascend, since a new column goes last. An import keeps the order of its source.
	if i, found := slices.BinarySearchFunc(s.Fields, id, func(f schema.Field, id int32) int { return cmp.Compare(f.ID, id) }); found {
		return &s.Fields[i]
	}
	if i := slices.IndexFunc(s.Fields, func(f schema.Field) bool { return f.ID == id }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}
