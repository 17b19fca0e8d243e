package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// translation shows the metadata of formats 1 to 7 as format 8. Each of those formats only added to the one before, so one
// translation serves them all:
//
//   - A table, under the keys t and g, gets its storage id.
//   - A definition moves from the keys e and u to s, and its partition columns become partition fields.
//   - A commit of format 1 gets its changes, under the keys d. See changes.go.
//
// An entry that fails its checksum keeps its bytes, so it fails afterwards too.
type translation struct {
	kv.Tx
	tables map[string]history // by id; read on first use
}

// definitionKinds start the keys of old definitions, in the order of precedence.
const definitionKinds = "esu"

// visitor receives a translated entry. isNew means that the stored metadata does not hold it yet.
type visitor func(key, value []byte, isNew bool) error

// Unwrap returns the store's own transaction, in which leases are taken.
func (t *translation) Unwrap() kv.Tx { return t.Tx }

// Format implements kv.Tx.
func (*translation) Format() int { return kv.Format }

// Get implements kv.Tx. Changes are only ever scanned.
func (t *translation) Get(key []byte) ([]byte, error) {
	switch key[0] {
	case 's':
		for _, kind := range []byte(definitionKinds) {
			if value, err := t.Tx.Get(withKind(kind, key)); value != nil || err != nil {
				return edit(withKind(kind, key), key, value, translateDefinition), err
			}
		}
	case 't', 'g':
		value, err := t.Tx.Get(key)
		return edit(key, key, value, translateTable), err
	}
	return t.Tx.Get(key)
}

// Scan implements kv.Tx.
func (t *translation) Scan(from, to []byte, visit func(key, value []byte) error) error {
	return t.scan(from, to, func(key, value []byte, _ bool) error { return visit(key, value) })
}

// scan cuts the range [from, to) where the kind of key changes, and translates each piece.
func (t *translation) scan(from, to []byte, visit visitor) (err error) {
	for _, end := range [][]byte{{'d'}, {'e'}, {'f'}, {'g'}, {'h'}, {'s'}, {'t'}, {'u'}, {'v'}, nil} {
		if end == nil || to != nil && bytes.Compare(to, end) < 0 {
			end = to
		}
		if end != nil && bytes.Compare(from, end) >= 0 {
			continue
		}
		switch kind := string(from[:min(len(from), 1)]); kind {
		case "d":
			err = t.scanChanges(from, end, visit)
		case "e", "u":
		case "s":
			err = t.scanDefinitions(from, end, visit)
		case "t", "g":
			err = t.Tx.Scan(from, end, func(key, value []byte) error { return visit(key, edit(key, key, value, translateTable), true) })
		default:
			err = t.Tx.Scan(from, end, func(key, value []byte) error { return visit(key, value, false) })
		}
		if from = end; err != nil {
			return err
		}
	}
	return nil
}

func (t *translation) scanDefinitions(from, to []byte, visit visitor) error {
	keys, err := t.definitionKeys(from, to)
	for i := 0; i < len(keys) && err == nil; i++ {
		var value []byte
		if value, err = t.Get(keys[i]); err == nil {
			err = visit(keys[i], value, true)
		}
	}
	return err
}

// definitionKeys returns the new keys, in order, of the definitions in a range of s keys.
func (t *translation) definitionKeys(from, to []byte) (keys [][]byte, err error) {
	for _, kind := range []byte(definitionKinds) {
		err = cmp.Or(err, t.Tx.Scan(withKind(kind, from), withKind(kind+to[0]-'s', to), func(key, _ []byte) error {
			keys = append(keys, withKind('s', key))
			return nil
		}))
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal), err
}

// storeInPlace writes the translation into its own transaction. Unlike bbolt, PostgreSQL allows a write during a scan.
// No later step of the scan reads an entry that has been written.
func (t *translation) storeInPlace() error {
	return t.scan(nil, nil, func(key, value []byte, isNew bool) (err error) {
		if isNew {
			err = t.Put(key, value)
		}
		if isNew && key[0] == 's' {
			err = cmp.Or(err, t.Delete(withKind('e', key)), t.Delete(withKind('u', key)))
		}
		return err
	})
}

func withKind(kind byte, key []byte) []byte { return append([]byte{kind}, key[1:]...) }

// fields is the JSON object of an entry.
type fields map[string]json.RawMessage

// edit returns the value for newKey of an entry whose fields are changed. It returns a missing or damaged value as it is.
func edit(oldKey, newKey, value []byte, change func(fields) error) []byte {
	f, err := meta.DecodeEntry[fields](oldKey, value)
	if err != nil || change(f) != nil {
		return value
	}
	edited, _ := meta.EncodeEntry(newKey, f) // all of it was parsed as JSON
	return edited
}

func translateTable(table fields) error {
	table["storage_id"] = table["id"]
	return nil
}

func translateDefinition(definition fields) (err error) {
	if delete(definition, "evolved"); definition["partition_by"] == nil {
		return nil
	}
	var columns []int32
	if err = json.Unmarshal(definition["partition_by"], &columns); err == nil {
		definition["partition_by"], err = json.Marshal(meta.IdentityPartitioning(columns))
	}
	return err
}
