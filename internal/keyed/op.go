package keyed

import (
	"bytes"
	"fmt"
	"slices"
)

// upsertOps are what common change feeds call a row that is not a delete.
var upsertOps = []string{"", "i", "u", "c", "r", "+i", "+u", "insert", "update", "upsert", "create", "read"}

// readOp reports whether a value of the op column asks for a delete. Any other
// asks for an upsert, but the user hears of one that may have been meant otherwise.
func (in *Intake) readOp(op []byte) (isDelete bool, err error) {
	const mostNotices = 5
	op = bytes.TrimSpace(op)
	is := func(word string) bool { return bytes.EqualFold(op, []byte(word)) }
	switch {
	case slices.ContainsFunc(upsertOps, is):
	case is("d") || is("delete"):
		return true, nil
	case is("true") || is("false"):
		return false, fmt.Errorf("the value %q is a flag, not an operation; give D for a delete and U for an upsert", op)
	case len(in.oddOps) < mostNotices && !slices.ContainsFunc(in.oddOps, is):
		in.oddOps = append(in.oddOps, string(op))
		in.options.Notice("rows whose %q is %.80q are upserts, as only D and delete mean a delete", in.options.OpColumn, op)
	}
	return false, nil
}
