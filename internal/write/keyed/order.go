package keyed

import (
	"bytes"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// ordering compares the precombine values of two rows. It has the precombine columns, or is nil if they all compare bytewise.
type ordering []schema.Field

func (o *Options) newOrdering() ordering {
	columns := o.fieldsAt(o.Precombine)
	if !slices.ContainsFunc(columns, func(f schema.Field) bool { return isUndeclaredString(&f) }) {
		return nil
	}
	return columns
}

func isUndeclaredString(f *schema.Field) bool { return f.Type.Kind == schema.String && !f.Declared }

// compare compares a new row's precombine values with the values that its key has so far.
func (o ordering) compare(given, held []byte) (int, *RowError) {
	for i := 0; i < len(o) && len(held) > 0; i++ {
		var a, b []byte
		if i == len(o)-1 { // which saves looking for the end
			a, b, given, held = given, held, nil, nil
		} else {
			a, given = scalar.CutKey(given)
			b, held = scalar.CutKey(held)
		}
		column, order := &o[i], bytes.Compare(a, b)
		if order != 0 && isUndeclaredString(column) && a[0] != scalar.KeyNull && b[0] != scalar.KeyNull {
			a, b = scalar.KeyText(a), scalar.KeyText(b)
			// An older release did not record whether a string column was declared. Such a column still compares as text, and a
			// write fails where that order is surely wrong.
			switch spelled, isCertain := spelling.Compare(a, b); {
			case column.Inferred && isCertain:
				order = spelled
			case column.Inferred, isCertain && spelled == -order:
				return 0, &RowError{Column: column.Name, Err: &AmbiguousOrderError{column.Name, string(a), string(b), !column.Inferred}}
			}
		}
		if order != 0 {
			return order, nil
		}
	}
	return bytes.Compare(given, held), nil
}

// AmbiguousOrderError means that either of two rows with one key may be the newer.
type AmbiguousOrderError struct {
	Column, Given, Held string
	// WasText means that an older release made the column, and compared it as text.
	WasText bool
}

func (e *AmbiguousOrderError) Error() string { return e.Explain("alter --type '%s=%s'") }

// Explain returns the message. flag is the format of the flag that gives a column a type.
func (e *AmbiguousOrderError) Explain(flag string) string {
	name, wayOut := evolve.Path{e.Column}.String(), "write the values in one form that shows their order, such as 2026-04-03T10:00:00Z or v1.10"
	cause := ""
	if e.WasText {
		cause, wayOut = ", as the table has compared this column as text, which gives the other order", "write the values in a form that sorts as text"
	}
	var guess scalar.Inferrer
	guess.AddOrString([]byte(e.Given))
	if guess.AddOrString([]byte(e.Held)); guess.Type().Kind != schema.String {
		wayOut += ", or give their type, as with " + fmt.Sprintf(flag, name, guess.Type())
	}
	return fmt.Sprintf("the value %.80q may be newer or older than %.80q, which another row with its key has%s; %s; to compare them as text, use %s",
		e.Given, e.Held, cause, wayOut, fmt.Sprintf(flag, name, schema.String))
}
