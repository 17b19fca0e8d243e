package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"lakefs-mount/internal/lake"
)

// readOptions reads and checks the input's _commit.json. Without that file, it returns the zero options.
func (s *submission) readOptions() (lake.CommitOptions, error) {
	o, err := lake.ReadCommitOptions(s.inbox.disk.Root, s.input())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return o, nil
	} else if err = cmp.Or(err, checkOptions(&o, s.destination.folder())); err != nil {
		return o, fmt.Errorf("%s: %w", path.Join(s.destination.name(), lake.OptionsName), err)
	}
	return o, nil
}

// checkOptions refuses options that would be silently ignored by an operation.
func checkOptions(o *lake.CommitOptions, operation string) error {
	if o.TxnID != nil && *o.TxnID == "" {
		return errors.New("txn_id is empty, so it would not keep a repeat from committing; give an id")
	}
	for _, field := range []struct {
		name, operation string
		isSet           bool
	}{
		{"op_column", upsertFolder, o.OpColumn != ""}, {"op_values", upsertFolder, o.OpValues != nil}, {"soft", deleteFolder, o.Soft},
		{"partitions", overwriteFolder, o.Partitions}, {"allow_empty", overwriteFolder, o.AllowEmpty},
		{"allow_missing", overwriteFolder, o.AllowMissing},
	} {
		if field.isSet && field.operation != operation {
			return fmt.Errorf("%s is only for %s/, not %s/; leave it out, or move the folder there", field.name, field.operation, operation)
		}
	}
	return nil
}
