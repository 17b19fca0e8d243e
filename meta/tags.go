package meta

// Tag names a version.
type Tag struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
	Time    int64  `json:"time"` // when it was set
	User    string `json:"user,omitempty"`
	Message string `json:"message,omitempty"`
}

func tagKey(table, name string) key { return tableKey(kindTag, table).withText(name) }

// Tag finds a tag by its exact name.
func (tx *Tx) Tag(table, name string) (t Tag, found bool, err error) {
	return find[Tag](tx, tagKey(table, name))
}

// Tags returns a table's tags, ordered by name.
func (tx *Tx) Tags(table string) ([]Tag, error) {
	all := tableKey(kindTag, table)
	return collect[Tag](tx, nil, all, all.end(), nil)
}

// PutTag stores a tag.
func (tx *Tx) PutTag(table string, t Tag) error { return tx.put(tagKey(table, t.Name), t) }

// DeleteTag removes a tag.
func (tx *Tx) DeleteTag(table, name string) error { return tx.kv.Delete(tagKey(table, name)) }
