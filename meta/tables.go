package meta

import (
	"slices"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

// The first byte of each kind of key.
const (
	kindTable      = 't' // name
	kindDropped    = 'g' // table id
	kindCommit     = 'c' // table id, version
	kindDefinition = 's' // table id, version
	kindEvolved    = 'e' // table id, version
	kindExtended   = 'u' // table id, version
	kindTxn        = 'x' // table id, transaction id
	kindNameTxn    = 'y' // name, a slash, transaction id
	kindLive       = 'l' // table id, from, seq
	kindRetired    = 'r' // table id, fork, from, seq, to
	kindFile       = 'f' // table id, seq, from
	kindNewest     = 'n' // table id, seq
	kindChange     = 'd' // table id, version, number
	kindRun        = 'i' // table id, number
	kindSmall      = 'p' // table id, partition, seq from the greatest down
	kindTag        = 'a' // table id, name
	kindGap        = 'v' // table id, last version
	kindInstant    = 'h' // table id, version
	kindPurges     = 'z'
	kindBackup     = 'b'
)

// Table is the entry that a table's name leads to.
type Table struct {
	ID      string `json:"id"` // 32 hex digits; all other entries go by it
	Name    string `json:"name"`
	Created int64  `json:"created"`  // the time of version 0
	Head    int64  `json:"head"`     // the newest version
	LastSeq int64  `json:"last_seq"` // of the newest file
	LastRun int64  `json:"last_run,omitempty"`
	// Horizon is how far vacuum has passed. Earlier versions may be gone.
	Horizon int64 `json:"horizon,omitempty"`
	// TombstonesFrom is the first version whose delete markers still count. Only the option tombstone-retain lets vacuum raise it.
	TombstonesFrom int64 `json:"tombstones_from,omitempty"`
	// Purges counts them. While it stays the same, so does all that a version holds.
	Purges int64 `json:"purges,omitempty"`
	// First is the oldest version that has a commit. Only an import starts above 0, after a gap.
	First int64 `json:"first,omitempty"`
	// Attachment is set if the table is attached. Its own entries are then those of an empty v0.
	Attachment *Attachment `json:"source,omitempty"`
}

// Definition is the shape of a table, from one version until the next definition.
type Definition struct {
	Version     int64             `json:"version"`
	Time        int64             `json:"time"`
	Schema      schema.Schema     `json:"schema"`
	LastFieldID int32             `json:"last_field_id"`
	PartitionBy []int32           `json:"partition_by,omitempty"` // field ids, as in the next two
	Key         []int32           `json:"key,omitempty"`
	Precombine  []int32           `json:"precombine,omitempty"`
	Options     map[string]string `json:"options,omitempty"`

	// Evolved means that the table has had another schema, so its files must be read by field id.
	Evolved     bool            `json:"evolved,omitempty"`
	Conversions convert.History `json:"conversions,omitempty"`
	// OnceNull lists the fields, at any depth, that became "not null" when the table already had files.
	OnceNull []int32 `json:"once_null,omitempty"`
	// DigestsFrom is the first version whose rows have digests in the index that hold under this schema.
	DigestsFrom int64 `json:"digests_from,omitempty"`
	// OlderRuns has an entry, oldest first, for each version that changed how the index encodes a value.
	OlderRuns []OlderRuns `json:"older_runs,omitempty"`
}

// IsExtended reports whether the definition has a field that releases before format 7 would mishandle.
func (d Definition) IsExtended() bool {
	isNew := func(f schema.Field) bool { return f.Untyped || f.Inferred || f.Type.Kind == schema.JSON }
	return convert.AnyField(isNew, d.Schema.Fields...) || slices.ContainsFunc(d.Conversions, func(c convert.Conversion) bool {
		return convert.AnyField(isNew, slices.Concat(c.From.Fields, c.To.Fields)...)
	})
}

// OlderRuns gives the key and precombine columns as they are in the runs up to a number, other than those of an earlier entry.
type OlderRuns struct {
	LastRun int64         `json:"last_run"`
	Columns schema.Schema `json:"columns"`
}

// Commit is what made one version. Times are in microseconds since 1970.
type Commit struct {
	ID         string   `json:"id"` // random, so a writer in doubt can recognize its own
	Version    int64    `json:"version"`
	Time       int64    `json:"time"`
	Operation  string   `json:"operation"`
	Inserted   int64    `json:"inserted,omitempty"`
	Updated    int64    `json:"updated,omitempty"`
	Deleted    int64    `json:"deleted,omitempty"`
	Stale      int64    `json:"stale,omitempty"`
	Rows       int64    `json:"rows"`
	TopRun     int64    `json:"top_run,omitempty"` // the number of the newest run of the record index
	Definition int64    `json:"definition"`        // the version of the definition in force
	Message    string   `json:"message,omitempty"`
	User       string   `json:"user,omitempty"`
	TxnID      string   `json:"txn_id,omitempty"`
	Sources    []string `json:"sources,omitempty"`
	Predicate  string   `json:"predicate,omitempty"`
	Altered    []string `json:"altered,omitempty"`
	Instant    string   `json:"instant,omitempty"`
	Restored   *int64   `json:"restored,omitempty"`
	Purged     int64    `json:"purged,omitempty"`
	FilesIn    int      `json:"files_in,omitempty"`
	FilesOut   int      `json:"files_out,omitempty"`
	// Unchanged is set only in the receipt of a write that made no version.
	Unchanged bool `json:"unchanged,omitempty"`
	// Earlier is set only in a receipt. It has the Version of each time that the write was made before, and undone by a restore.
	Earlier []int64 `json:"earlier,omitempty"`
	// Table, an id, is set only in the receipt of a drop, an undrop or a rename, and NewName in that of a rename.
	Table   string `json:"table,omitempty"`
	NewName string `json:"new_name,omitempty"`
}

func nameKey(name string) key { return tableKey(kindTable, foldName(name)) }

func foldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Table finds a table by its name in any letter case.
func (tx *Tx) Table(name string) (t Table, found bool, err error) {
	return find[Table](tx, nameKey(name))
}

// Tables returns all tables, ordered by name.
func (tx *Tx) Tables() ([]Table, error) {
	return collect[Table](tx, nil, key{kindTable}, key{kindTable + 1}, nil)
}

// PutTable stores a table's entry.
func (tx *Tx) PutTable(t Table) error { return tx.put(nameKey(t.Name), t) }

// RenameTable moves a table's entry to a name that is free, or is its own in another letter case.
func (tx *Tx) RenameTable(t Table, name string) error {
	if err := tx.kv.Delete(nameKey(t.Name)); err != nil {
		return err
	}
	t.Name = name
	return tx.PutTable(t)
}

// Commit returns the commit of a version that exists.
func (tx *Tx) Commit(table string, version int64) (Commit, error) {
	return get[Commit](tx, tableKey(kindCommit, table).with(version))
}

// PutCommit stores a commit.
func (tx *Tx) PutCommit(table string, c Commit) error {
	return tx.put(tableKey(kindCommit, table).with(c.Version), c)
}

// Definition returns the definition that a commit names.
func (tx *Tx) Definition(table string, version int64) (Definition, error) {
	for _, kind := range []byte{kindEvolved, kindDefinition, kindExtended} {
		if d, found, err := find[Definition](tx, tableKey(kind, table).with(version)); found || err != nil {
			return d, err
		}
	}
	return get[Definition](tx, tableKey(kindDefinition, table).with(version))
}

// PutDefinition stores a definition. An evolved or extended one goes where a process of
// an older release, which opened the lake before it was upgraded, cannot find it.
func (tx *Tx) PutDefinition(table string, d Definition) error {
	kind := byte(kindDefinition)
	if d.IsExtended() {
		kind = kindExtended
	} else if d.Evolved {
		kind = kindEvolved
	}
	return tx.put(tableKey(kind, table).with(d.Version), d)
}

// HasExtended reports whether any of a table's definitions is extended.
func (tx *Tx) HasExtended(table string) (bool, error) {
	all := tableKey(kindExtended, table)
	first, err := collectFirst[Definition](tx, all, all.end(), 1)
	return len(first) > 0, err
}

// ColumnsOf returns the positions of the columns that have some ids.
func (d Definition) ColumnsOf(ids []int32) []int {
	columns := make([]int, len(ids))
	for i, id := range ids {
		columns[i] = slices.IndexFunc(d.Schema.Fields, func(f schema.Field) bool { return f.ID == id })
	}
	return columns
}

// NamesOf returns the names of the columns with these field ids.
func (d Definition) NamesOf(ids []int32) []string {
	names := []string{}
	for _, column := range d.ColumnsOf(ids) {
		names = append(names, d.Schema.Fields[column].Name)
	}
	return names
}
