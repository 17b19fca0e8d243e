package meta

import "errors"

// EditLakeTexts passes edit the free text of each entry that belongs to no table, with that entry's time: branches, lake tags,
// name logs, and the transaction records of names and joint commits. edit reports whether it has changed any. Those entries are
// stored again, unless it is a dry run.
func (tx *Tx) EditLakeTexts(edit func(time int64, texts ...*string) bool, isDryRun bool) (hasChanged bool, _ error) {
	changed := map[string]any{}
	ofBranch := func(b *Branch) bool { return edit(b.Created, &b.User) }
	ofRecord := func(r *JointRecord) bool {
		texts := []*string{&r.Message, &r.User, &r.Predicate}
		for i := range r.Members {
			texts = append(texts, &r.Members[i].User)
		}
		return edit(r.Time, texts...)
	}
	err := errors.Join(
		editAll(tx, kindBranch, changed, ofBranch), editAll(tx, kindDeletedBranch, changed, ofBranch),
		editAll(tx, kindNameTxn, changed, ofRecord), editAll(tx, kindBranchNameTxn, changed, ofRecord),
		editAll(tx, kindNameChange, changed, func(c *NameChange) bool { return edit(c.Time, &c.Message, &c.User) }),
		editAll(tx, kindLakeTag, changed, func(t *LakeTag) bool { return edit(t.Time, &t.Message, &t.User) }),
	)
	for k, value := range changed {
		if err == nil && !isDryRun {
			err = tx.put(key(k), value)
		}
	}
	return len(changed) > 0, err
}

// editAll adds the entries of a kind that edit changes to a map, by key.
func editAll[T any](tx *Tx, kind byte, changed map[string]any, edit func(*T) bool) error {
	return tx.kv.Scan(key{kind}, key{kind + 1}, func(k, stored []byte) error {
		value, err := DecodeEntry[T](k, stored)
		if err == nil && edit(&value) {
			changed[string(k)] = value
		}
		return err
	})
}
