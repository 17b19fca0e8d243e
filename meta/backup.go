package meta

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// backupDigest hashes everything that a user's write changes: the tables, their names, newest versions and tags.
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

// MarkAsBackup makes IsUntouchedBackup true until a table or a tag changes. It removes the Inbox entries, which belong to the original lake.
func (tx *Tx) MarkAsBackup() error {
	digest, err := tx.backupDigest()
	return errors.Join(err, tx.put(key{kindBackup}, digest), tx.deleteAll(key{kindInbox}))
}

// IsUntouchedBackup reports whether the metadata is empty, or is a backup that nobody has changed.
func (tx *Tx) IsUntouchedBackup() (bool, error) {
	marked, found, err := find[string](tx, key{kindBackup})
	if err == nil && !found {
		return tx.isEmpty()
	}
	digest, digestErr := tx.backupDigest()
	return digest == marked, errors.Join(err, digestErr)
}

// isEmpty reports whether the metadata has no entry other than the owner entry.
func (tx *Tx) isEmpty() (bool, error) {
	isEmpty := true
	err := tx.scanFirst(nil, nil, 2, func(k key, _ []byte) error {
		isEmpty = isEmpty && k[0] == kindOwner
		return nil
	})
	return isEmpty, err
}
