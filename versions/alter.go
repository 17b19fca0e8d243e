package versions

import (
	"context"

	"lakefs-mount/internal/write"
)

// AlterKind is a kind of Alteration. It is a string: the name of a flag of the alter command.
type AlterKind = write.AlterKind

// The kinds of alteration, with the text that each takes.
const (
	AlterAdd    = write.AlterAdd    // address.zip string
	AlterRename = write.AlterRename // address.zip=postcode
	AlterDrop   = write.AlterDrop   // address.zip
	AlterType   = write.AlterType   // id=int64, with "not null" or "null" to change that too, or with only those
	AlterSet    = write.AlterSet    // merge=on-write, or merge= for the default
)

// Alteration is one change to a table's schema or options. It has no exported fields: see [ParseAlteration].
type Alteration = write.Alteration

// AlterationError says why an alteration cannot be made. A pointer to it has the methods Error and Unwrap.
//
//	Kind AlterKind
//	Text string // as given to ParseAlteration
//	Err  error  // the cause
type AlterationError = write.AlterationError

// ParseAlteration reads the text of an alteration. A dotted path leads into structs, lists and
// maps, and a name with a dot, a space or "=" goes in double quotes. Types are those of schema.Parse.
func ParseAlteration(kind AlterKind, text string) (Alteration, error) {
	return write.ParseAlteration(kind, text)
}

// Alter makes some alterations in order, as one version in which no row changes. Adding, dropping, renaming
// and widening touch no data file. Any other change of type converts every value without loss, or
// fails; the table's other writers wait meanwhile. If nothing would differ, there is no new version.
func (t *Table) Alter(ctx context.Context, alterations []Alteration, options WriteOptions) (Result, error) {
	return write.Alter{Alterations: alterations}.Run(ctx, t.engine(), options.engine())
}
