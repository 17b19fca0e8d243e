package meta

const kindInbox = 'w' // table id, folder id

// Inbox records that one folder of a shared lake holds mount inputs for a table. Only a purge that runs in
// that folder can search them. The entry outlives its table, as the input files do.
type Inbox struct {
	Table  string `json:"table"`  // an id
	Folder string `json:"folder"` // an id
	Host   string `json:"host"`
	Path   string `json:"path"`
}

func (i Inbox) key() key { return tableKey(kindInbox, i.Table).withText(i.Folder) }

// Inboxes returns the entries of the table with an id. For "", it returns those of all tables.
func (tx *Tx) Inboxes(table string) ([]Inbox, error) {
	all := tableKey(kindInbox, table)
	return collect[Inbox](tx, nil, all, all.end(), nil)
}

// PutInbox stores an entry.
func (tx *Tx) PutInbox(i Inbox) error { return tx.put(i.key(), i) }

// DeleteInbox removes an entry, if it exists.
func (tx *Tx) DeleteInbox(i Inbox) error { return tx.kv.Delete(i.key()) }
