package meta

import "errors"

// Attachment is the table of another format that an attached one shows.
type Attachment struct {
	Format      string `json:"format"` // "delta" or "hudi"
	Path        string `json:"path"`
	MetaColumns bool   `json:"meta_columns,omitempty"`
}

// Instants returns the names of an attached table's commits, by version.
func (tx *Tx) Instants(table string) ([]string, error) {
	all := tableKey(kindInstant, table)
	return collect[string](tx, nil, all, all.end(), nil)
}

// PutInstants stores some, from a version on.
func (tx *Tx) PutInstants(table string, first int64, names []string) (err error) {
	for i, name := range names {
		err = errors.Join(err, tx.put(tableKey(kindInstant, table).with(first+int64(i)), name))
	}
	return err
}
