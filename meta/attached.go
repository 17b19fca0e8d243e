package meta

import "errors"

// Attachment names the Delta or Hudi table that an attached table shows.
type Attachment struct {
	Format      string `json:"format"` // "delta" or "hudi"
	Path        string `json:"path"`
	MetaColumns bool   `json:"meta_columns,omitempty"`
}

// Instants returns the instant index of an attached Hudi table: one text for each version.
func (tx *Tx) Instants(table string) ([]string, error) {
	all := tableKey(kindInstant, table)
	return collect[string](tx, nil, all, all.end(), nil)
}

// PutInstants stores entries of the instant index, from the version first on.
func (tx *Tx) PutInstants(table string, first int64, names []string) (err error) {
	for i, name := range names {
		err = errors.Join(err, tx.put(tableKey(kindInstant, table).with(first+int64(i)), name))
	}
	return err
}
