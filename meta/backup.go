package meta

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// backupDigest digests all that a user's writes change: the tables, their names and newest versions, and their tags.
func (tx *Tx) backupDigest() (string, error) {
	hash := xxh3.New()
	tables, err := tx.Tables()
	for _, t := range tables {
		_, _ = fmt.Fprintln(hash, t.ID, t.Name, t.Head)
	}
	err = errors.Join(err, tx.kv.Scan(key{kindTag}, key{kindTag + 1}, func(_, stored []byte) error {
		_, err := hash.Write(stored)
		return err
	}))
	return fmt.Sprintf("%016x", hash.Sum64()), err
}

// MarkAsBackup makes IsUntouchedBackup true, until a table or a tag changes. It removes the inboxes, which are the source's.
func (tx *Tx) MarkAsBackup() error {
	outline, err := tx.backupDigest()
	return errors.Join(err, tx.put(key{kindBackup}, outline), tx.deleteAll(key{kindInbox}))
}

// IsUntouchedBackup also holds for metadata that has no entries.
func (tx *Tx) IsUntouchedBackup() (bool, error) {
	marked, found, err := find[string](tx, key{kindBackup})
	if err == nil && !found {
		return tx.isEmpty()
	}
	outline, outlineErr := tx.backupDigest()
	return outline == marked, errors.Join(err, outlineErr)
}

// isEmpty reports whether the metadata has no entry but that of its owner.
func (tx *Tx) isEmpty() (bool, error) {
	isEmpty := true
	err := tx.scanFirst(nil, nil, 2, func(k key, _ []byte) error {
		isEmpty = isEmpty && k[0] == kindOwner
		return nil
	})
	return isEmpty, err
}
